"""Patterns that are compiled on first use. All of them take a tenth of a second, and a run needs few."""

import re
from typing import Any, cast


class _Pattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(re.compile(self._source, self._flags), name))
        return found


def compile(source: str, flags: int = 0) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Pattern(source, flags))
