"""The command line of a pack. ts-run passes it, and ts-validate makes sure that it can."""

import json
from collections.abc import Mapping
from typing import Any

from ts_format.defaults import without_defaults
from ts_format.records.plan import System

MAX_ARGUMENT_BYTES = (128 << 10) - 1
"""Linux's MAX_ARG_STRLEN, less the closing NUL."""


def pack_arguments(roles: Mapping[str, System], params: Mapping[str, Any]) -> dict[str, str]:
    """`params` includes the unit's own: `seed`, `replicate`, and any `shard` and `shards`."""
    systems = {}
    for role, system in roles.items():
        systems[role] = {"type": system.type, "params": {}} | without_defaults(system)
        systems[role].pop("egress", None)
    return {"--systems-params": json.dumps(systems), "--test-params": json.dumps(params)}
