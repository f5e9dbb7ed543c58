"""Which of a system's secrets goes where in a request. Every built-in pack follows this."""

import os
from collections.abc import Iterable, Mapping

from ts_core.problems import Problem, Refusal
from ts_core.secrets import REFERENCE


def key_among(secrets: Iterable[str], templates: Iterable[str]) -> str | None:
    """The secret to send as the API expects a key: the first that no header and no URL names."""
    placed = REFERENCE.findall(" ".join(templates))
    return next((name for name in secrets if name not in placed), None)


def value_of(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        message = f"the value of {name} has a line break or a character that no key has"
        raise Refusal(Problem("bad_secret", message))
    return value


def filled(headers: Mapping[str, str]) -> dict[str, str]:
    """A secret that is set but empty says that the endpoint takes none, so its header is left out."""
    return {
        header: REFERENCE.sub(lambda found: value_of(found[1]), template)
        for header, template in headers.items()
        if all(map(value_of, REFERENCE.findall(template)))
    }
