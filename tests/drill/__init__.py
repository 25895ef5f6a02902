"""The fault drill: `python -m tests.drill --help`."""
