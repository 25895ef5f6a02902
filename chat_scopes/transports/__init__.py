"""The socket and the REST API. Each parses a request, calls the service and formats the result, and holds no rule."""
