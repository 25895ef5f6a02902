"""The backend for Pydantic AI agents. Only this package, `testing` and `toolsets` import that library."""
