"""A model server on loopback that speaks four providers' protocols to their real clients.

`steps` is what a test scripts, `request` what it reads back, and `server` joins them. Each protocol has one module.
"""

from tests.providers.rig.server import PROTOCOLS, Rig
from tests.providers.rig.steps import Begin, Call, End, Fail, Hosted, Named, Redacted, Text, Think, Usage

__all__ = ["PROTOCOLS", "Begin", "Call", "End", "Fail", "Hosted", "Named", "Redacted", "Rig", "Text", "Think", "Usage"]
