"""The cards of `query_data` and `change_data`."""

from contextlib import suppress
from typing import Any

from django.template.loader import render_to_string
from django.urls import get_script_prefix
from django.utils.translation import gettext_lazy as _

from chat_scopes.conf import ToolSettings
from chat_scopes.rendering.result_cells import shown_rows
from chat_scopes.rendering.result_charts import NotChartable, chart_of
from chat_scopes.values.context import CHANGE_TOOL, QUERY_TOOL
from chat_scopes.values.query_results import table_in
from chat_scopes.values.shapes import ToolPart

TOOLS = {QUERY_TOOL: ToolSettings(LABEL=_("Look up data")), CHANGE_TOOL: ToolSettings(LABEL=_("Change data"))}
# How both cards begin. They have a stylesheet of their own, in place of the host's.
OPENING = '<div class="data-card">'


def data_card(call: ToolPart) -> str | None:
    if (shown := call.get("changes")) is not None:
        changes = [{**change, "url": _link(change["url"])} for change in shown]
        return _render("changes", {**call, "changes": changes})
    table = table_in(call["output"]) if call["name"] == QUERY_TOOL else None
    if table is None:
        return None
    arguments = call["input"] if isinstance(call["input"], dict) else {}
    rows = [[(cell, _link(cell.url)) for cell in row] for row in shown_rows(table)]
    context = {"columns": table["columns"], "rows": rows, "more": table["more"], "sql": arguments.get("sql")}
    with suppress(NotChartable):
        context["chart"] = chart_of(table, arguments.get("chart"))
    return _render("result", context)


def _render(name: str, context: dict[str, Any]) -> str:
    return f"{OPENING}{render_to_string(f'chat_scopes/cards/{name}.html', context).strip()}</div>"


def _link(url: str | None) -> str | None:
    """An object's address may come from a field that users write. A turn does not know the site's script prefix."""
    if url and url.startswith("/"):
        prefix = get_script_prefix()
        return url if url.startswith((prefix, "//")) else prefix + url[1:]
    return url if url and url.startswith(("http://", "https://")) else None
