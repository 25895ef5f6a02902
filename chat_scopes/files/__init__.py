"""Bytes in, model content out: checks and reads a file once, stores the results, and fits them to a context."""
