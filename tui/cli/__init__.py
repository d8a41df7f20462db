"""The headless commands. Results go to stdout; progress, questions and errors to stderr."""
