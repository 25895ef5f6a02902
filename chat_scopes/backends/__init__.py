"""Talks to models. `base` has the protocol that every kind of agent is run through."""
