"""The protocols of other frontends: the AI SDK's and AG-UI. Each parses a request, and encodes one reply."""
