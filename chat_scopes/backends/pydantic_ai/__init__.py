"""The backend for Pydantic AI agents. No other part of the engine imports that library."""
