"""ts-scorecard/1 to ts-scorecard/2."""

from typing import Any


def upgrade(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"format": "ts-scorecard/2", "method": "grading/1"}
