"""Reads and writes of the tables. All of it is synchronous, and none of it knows who is asking."""
