"""`python -m cellprint_stream` is the `cellprint` command."""

from cellprint_stream.cli.main import main

if __name__ == "__main__":
    main()
