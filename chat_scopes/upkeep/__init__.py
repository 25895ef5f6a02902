"""The work that no request asks for: recovering turns, firing due tasks and deleting what is no longer needed."""
