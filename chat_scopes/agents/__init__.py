"""Drives a host's agent and records what it does. Pydantic AI is imported only by the modules that need it."""
