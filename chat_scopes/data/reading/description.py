"""Tells a model which tables it can query."""

from collections.abc import Iterable
from datetime import datetime
from difflib import get_close_matches
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Model
from django.utils.html import strip_tags

from chat_scopes.data.catalog import Catalog
from chat_scopes.data.reading.dialects import POSTGRESQL, bad_query
from chat_scopes.data.tables import Column, Link, Table
from chat_scopes.values import zones
from chat_scopes.values.query_results import QueryResult

# With more tables or more text than this, the model gets the names, and asks for the rest.
MAX_TABLES = 30
MAX_CHARACTERS = 16_000
MAX_CHOICES = 40


def zone_of(name: str | None) -> ZoneInfo:
    """The user's zone, else the site's."""
    return ZoneInfo(name if name and zones.is_known(name) else settings.TIME_ZONE)


def describe_tables(catalog: Catalog, *, scope: Model | None = None, time_zone: str | None = None) -> str:
    """For the instructions. It has the date but not the time, so that providers can cache the prompt for a day."""
    if not (names := catalog.names()):
        return "This user may see none of the site's tables, so query_data has nothing to read."
    dialect, zone = catalog.dialect, zone_of(time_zone)
    own = catalog.of_model(scope._meta.model) if scope is not None else []
    tables = _definitions(catalog, names) if len(catalog.declared) <= MAX_TABLES else ""
    if not 0 < len(tables) <= MAX_CHARACTERS:
        tables = (
            f"The tables are: {', '.join(names)}.\n"
            f"Before you use a table, get its columns: call query_data with, for example, DESCRIBE {names[0]}. "
            "Several names can follow, with commas.\n\n" + _definitions(catalog, [table.name for table in own])
        )
    paragraphs = [
        f"To answer a question about the site's data, call query_data with one {dialect.title} SELECT. "
        "The tables hold only the rows that this user may see, so a key may point to a row that is not there. "
        f"Let SQL count and add up, since a long result is cut. {dialect.advice}",
        tables.strip(),
        f"Today is {datetime.now(zone):%A, %Y-%m-%d}. The user's time zone is {zone.key}. All times in the tables, and "
        "the current time in SQL, are in that zone already: convert nothing, and write times without an offset.",
    ]
    if scope is not None:
        noun, key = scope._meta.verbose_name, f"{own[0].name}.{own[0].columns[0].name}" if own else "primary key"
        paragraphs.append(f'This chat is about one {noun}. "This {noun}" is the one with {key} = {_literal(scope.pk)}.')
    paragraphs.append(
        "Take each column from the table that has it, and join tables by their REFERENCES. "
        "Filter only by what the question asks for."
    )
    return "\n\n".join(paragraphs)


def as_result(catalog: Catalog, names: list[str]) -> QueryResult:
    """The answer to DESCRIBE."""
    rows = []
    for name in dict.fromkeys(names or [""]):
        if not (relation := catalog.relation(name)):
            close = get_close_matches(name.lower(), catalog.names(), 5, cutoff=0.3)
            raise bad_query(
                f"There is no table {name}. Write DESCRIBE and names such as: {', '.join(close) or 'a, b'}."
            )
        rows.append([relation.name, _definition(catalog, relation, max_choices=500)])
    return QueryResult(columns=["table", "definition"], rows=rows, more=False, origins=[None, None])


def _definitions(catalog: Catalog, names: Iterable[str]) -> str:
    relations = filter(None, map(catalog.relation, names))
    return "\n\n".join(_definition(catalog, relation, MAX_CHOICES) for relation in relations)


def _definition(catalog: Catalog, relation: Table | Link, max_choices: int) -> str:
    """As CREATE TABLE, the form in which models have seen most schemas."""
    if isinstance(relation, Link):
        notes = [f"Each row links one {relation.columns[0].table} to one {relation.columns[1].table}."]
    else:
        notes = [str(relation.settings.DESCRIPTION)] if relation.settings.DESCRIPTION else []
        notes += [f"For its {link.field.verbose_name}, join {link.name}." for link in catalog.links(relation)]
    lines = [f"-- {_one_line(note)}" for note in notes] + [f"CREATE TABLE {relation.name} ("]
    for column in relation.columns:
        comma = "" if column is relation.columns[-1] else ","
        remarks = "" if isinstance(relation, Link) else " ".join(_remarks(catalog, column, max_choices))
        declared = f"{column.name} {_type(catalog, column)}{_constraint(catalog, relation, column)}"
        lines.append(f"  {declared}{comma}{remarks and f' -- {_one_line(remarks)}'}")
    return "\n".join([*lines, ");"])


def _type(catalog: Catalog, column: Column) -> str:
    spellings = {"address": "text", "binary": "integer", "duration": "float"}
    if catalog.dialect is POSTGRESQL:
        spellings |= {"datetime": "timestamp", "duration": "interval", "json": "jsonb"}
    return spellings.get(column.type or "", column.type or "")


def _constraint(catalog: Catalog, relation: Table | Link, column: Column) -> str:
    field: Any = column.field
    if isinstance(relation, Link):
        return f" REFERENCES {column.table}({field.attname})"
    constraint = " PRIMARY KEY" if column is relation.columns[0] else " NULL" if field.null else ""
    if field.is_relation and (targets := catalog.of_model(field.related_model)):
        constraint += f" REFERENCES {targets[0].name}({field.target_field.attname})"
    return constraint


def _remarks(catalog: Catalog, column: Column, max_choices: int) -> Iterable[str]:
    field: Any = column.field
    label = "" if column.annotation else str(field.verbose_name)
    if label and label.lower() != column.source.lower().replace("_", " "):
        yield f"{label}."
    if field.help_text and not column.annotation:
        yield strip_tags(str(field.help_text))
    if column.type == "binary":
        yield "Its size in bytes."
    if column.type == "duration" and catalog.dialect is not POSTGRESQL:
        yield "In seconds."
    if choices := [] if field.is_relation else field.flatchoices:
        listed = ", ".join(
            _literal(value) + ("" if str(shown).lower() == str(value).lower() else f" ({shown})")
            for value, shown in choices[:max_choices]
        )
        more = len(choices) - max_choices
        yield f"One of: {listed}" + (f", and {more} more, which DESCRIBE lists." if more > 0 else ".")


def _literal(value: Any) -> str:
    if value is None:
        return "NULL"
    return str(value) if isinstance(value, int | float) else "'" + str(value).replace("'", "''") + "'"


def _one_line(text: Any) -> str:
    return " ".join(str(text).split())
