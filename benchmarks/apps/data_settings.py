"""The minimal site, with the tests' depot as a kind's `DATA`."""

from benchmarks.apps.settings import *  # noqa: F403
from benchmarks.apps.settings import CHAT_SCOPES, INSTALLED_APPS

INSTALLED_APPS += ["tests.site.depot"]
CHAT_SCOPES["MAX_QUERY_SECONDS"] = 2
CHAT_SCOPES["SCOPES"]["depot"] = {
    "ACCESS": "builtins.bool",
    "LLM": "test",
    "DATA": {
        "shipment": {
            "MODEL": "depot.Shipment",
            "ACCESS": "tests.site.depot.wiring.unlocked_shipments_for",
            "FIELDS": ["client", "price", "state", "note", "booked"],
        }
    },
}
