"""The command line. Its modules import heavy libraries inside their commands, so that `--help` is quick."""
