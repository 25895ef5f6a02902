"""The Chainlit application with a login and its SQLAlchemy data layer, on the same SQLite set-up as ours."""

import json
import os
import sqlite3
from contextlib import closing

import chainlit as cl
import peer  # noqa: F401 (It answers the messages.)
from chainlit.data.sql_alchemy import SQLAlchemyDataLayer

DATABASE = json.loads(os.environ["BENCH_DATABASE"])
# The columns that the data layer writes in this benchmark, besides `id`.
TABLES = {
    "users": "identifier UNIQUE, createdAt, metadata",
    "threads": "createdAt, name, userId, userIdentifier, tags, metadata",
    "steps": "threadId, parentId, name, type, input, output, createdAt, start, end, streaming, isError, waitForAnswer, "
    "showInput, defaultOpen, autoCollapse, metadata, generation",
}

with closing(sqlite3.connect(DATABASE["NAME"])) as database:
    for table, columns in TABLES.items():
        database.execute(f"CREATE TABLE {table} (id PRIMARY KEY, {columns})")


@cl.data_layer
def data_layer() -> SQLAlchemyDataLayer:
    return SQLAlchemyDataLayer(f"sqlite+aiosqlite:///{DATABASE['NAME']}", {"timeout": DATABASE["OPTIONS"]["timeout"]})


@cl.password_auth_callback
async def sign_in(username: str, password: str) -> None:
    """This turns the login on. The clients come with a signed cookie, as ours come with a session."""
