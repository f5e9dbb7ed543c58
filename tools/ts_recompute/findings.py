"""What a check finds out, and when a stated value counts as agreeing with a derived one."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Any, NamedTuple

Json = Any
TOLERANCE = 1e-9
SCALARS = {str, int, float, bool, type(None)}
WRONG_SHAPE = (ValueError, TypeError, AttributeError, IndexError, ArithmeticError, RecursionError)

ABSENT: Any = ...
"""The value of a name that a row or a record lacks. None is that of a name that it gives as null."""
UNCHECKED: Any = object()
"""Agrees with any value. It stands for advice, and for a field that an older format did not have."""


class Problem(NamedTuple):
    path: str
    message: str
    line: int | None = None


class Contradiction(Exception):
    """A problem after which nothing that depends on its file can be checked. Takes a Problem's fields."""


def require(condition: object, path: str, otherwise: str) -> None:
    if not condition:
        raise Contradiction(path, otherwise)


@contextmanager
def reading(path: str, line: int | None = None) -> Iterator[None]:
    """A file of the wrong shape trips the code that reads it. That is a failure, and never a pass."""
    try:
        yield
    except OSError as error:
        raise Contradiction(path, f"cannot be read: {error.strerror or error}", line) from None
    except KeyError as error:
        raise Contradiction(path, f"is not understood: {error} is absent or unknown", line) from None
    except WRONG_SHAPE as error:
        raise Contradiction(path, f"is not understood: {error}", line) from None


class Findings:
    """The result of a check. The bundle holds together if there are no `problems`."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.not_checked: list[str] = []
        self.checked: Counter[str] = Counter()
        self.methods: dict[str, str] = {}
        """For each step and method that the bundle calls for, in the order met, the file that has it."""

    def contradict(self, path: str, message: str) -> None:
        self.problems.append(Problem(path, message))

    def check(self, condition: object, path: str, otherwise: str) -> None:
        """Like `require`, for a contradiction after which checking can go on."""
        if not condition:
            self.contradict(path, otherwise)

    def compare(self, path: str, what: str, stated: Json, derived: object, source: str) -> None:
        """Record every place where what `path` states is not what `source` gives."""
        for place, says, gives in disagreements(stated, derived, ""):
            subject = ": ".join(filter(None, [what, place.lstrip(".")]))
            self.contradict(path, f"{subject} is {brief(says)}, but from {source} it is {brief(gives)}")

    def uses(self, method: str, implementation: object) -> None:
        if method not in self.methods:
            self.methods[method] = "/".join(implementation.__module__.split(".")[1:]) + ".py"


def disagreements(stated: Json, derived: Any, place: str, scale: float = 1) -> Iterator[Json]:
    """`derived` may hold records. A field with a default may be left out, and an infinite limit is null."""
    if stated is derived or derived is UNCHECKED:
        return
    if isinstance(stated, tuple):
        stated = as_json(stated)
    if hasattr(derived, "_asdict") and isinstance(stated, dict):
        stated, derived = derived._field_defaults | stated, derived._asdict()
    if isinstance(derived, dict) and isinstance(stated, dict):
        for key in derived | stated:
            says, gives = stated.get(key, ABSENT), derived.get(key, ABSENT)
            if says is UNCHECKED or (says == gives and type(says) is type(gives) and type(says) in SCALARS):
                continue  # nearly all are, and a call for each would double the time
            # The terms of a sum of cubes cancel, so its rounding goes by their size and not its own.
            scale = derived.get("squares", 1) ** 1.5 if key == "cubes" and "parameters" in place else 1
            yield from disagreements(says, gives, f"{place}.{key}", scale)
    elif isinstance(derived, list) and isinstance(stated, list) and len(stated) == len(derived):
        for index, (says, gives) in enumerate(zip(stated, derived)):
            yield from disagreements(says, gives, f"{place}[{index}]")
    elif type(derived) is float and abs(derived) == inf:
        yield from disagreements(stated, None, place)
    elif type(derived) is float and type(stated) in (int, float):
        if not abs(stated - derived) <= TOLERANCE * max(1, scale, abs(derived)) < inf:
            yield place, stated, derived
    elif stated != derived or isinstance(stated, bool) != isinstance(derived, bool):
        yield place, stated, derived


def as_json(value: Any) -> Json:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: as_json(member) for key, member in value.items() if member is not UNCHECKED}
    return list(map(as_json, value)) if isinstance(value, list) else value


def brief(value: Json) -> str:
    text = "absent" if value is ABSENT else json.dumps(as_json(value), ensure_ascii=False)
    return text if len(text) <= 120 else text[:117] + "..."
