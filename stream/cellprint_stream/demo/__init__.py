"""The demo: a simulated city played through the pipeline in one process, and the page that shows it."""
