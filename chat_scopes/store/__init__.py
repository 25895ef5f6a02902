"""Reads and transactions on the tables. All of it is synchronous, and none of it calls the host's hooks."""
