"""Gets a conversation's changes to its readers.

A runner and the store put `news` (new text, or a new stored version) on the `bus`, which the `channel_layer` extends to
other processes. The `hub` applies the news to one `live_answer` per conversation, and polls the database for news that
was lost. Each reader iterates over a `subscription`, which yields `events`. One with no socket takes
single steps of it (`polling`).
"""
