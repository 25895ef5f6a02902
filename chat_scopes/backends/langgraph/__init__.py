"""The backend for a compiled LangGraph graph. Only this package imports LangGraph or LangChain."""
