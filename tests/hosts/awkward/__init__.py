"""One host that makes every awkward choice at once."""
