"""The command line of a pack. ts-run passes it, and ts-validate makes sure that it can."""

import json
from collections.abc import Mapping
from typing import Any

from ts_format.defaults import without_defaults
from ts_format.records.plan import System

MAX_ARGUMENT_BYTES = (128 << 10) - 1
"""Linux's MAX_ARG_STRLEN, less the closing NUL."""


def described(roles: Mapping[str, System]) -> dict[str, dict[str, Any]]:
    """The systems as a pack sees them. Their egress is the gate's business."""
    systems = {role: without_defaults(system, {System: ["params"]}) for role, system in roles.items()}
    for system in systems.values():
        system.pop("egress", None)
    return systems


def pack_arguments(roles: Mapping[str, System], params: Mapping[str, Any]) -> dict[str, str]:
    """`params` includes the unit's own: `seed`, `replicate`, and any `shard` and `shards`."""
    return {"--systems-params": json.dumps(described(roles)), "--test-params": json.dumps(params)}
