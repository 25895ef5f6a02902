"""Answers a model's SELECT. A query passes `grammar`, `sql`, `sources` and `execution`, in that order."""
