"""A rule-based stand-in for a language model, so that the demo runs with no key. A real host needs none of this."""
