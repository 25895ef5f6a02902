"""The program that reads one file, in a process of its own. `chat_scopes.files.reader_process` starts it.

It is imported there as the top-level package `readers`, so that it loads neither Django nor the rest of the app. Its
modules therefore import each other relatively, and nothing else of ours.
"""
