"""Plain data and pure functions. This package imports nothing else of ours."""
