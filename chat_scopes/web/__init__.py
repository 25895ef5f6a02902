"""The shell around the browser's chat: its pages, its files and its translatable strings."""
