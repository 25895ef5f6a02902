"""Previews, saves and undoes the changes that a model asks for. Start at `batches`."""
