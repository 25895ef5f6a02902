"""The socket, REST and other protocols. Each parses a request, calls the service and formats the result."""
