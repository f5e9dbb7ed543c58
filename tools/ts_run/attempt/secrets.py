"""The secrets of one ts-run. Each must be there, and be such that blanking it damages nothing."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ts_core.problems import Problem
from ts_core.secrets import SHORTEST_NUMBER, SHORTEST_SECRET, Blanker, is_placeholder, is_too_short
from ts_format.records.lock import Rerun

CHUNK_BYTES = 4 << 20
REMEDY = "use a longer, random key, or if the server needs no key, set it to `none`"


class Secrets:
    def __init__(self, names: Iterable[str], run: Path, rerun: Rerun | None) -> None:
        """The plan of a rerun is a stranger's, so only the variables that the auditor has mapped are read."""
        self._variables = rerun.secrets if rerun else {name: name for name in names}
        values = {name: os.environ.get(variable, "") for name, variable in self._variables.items()}
        self.values = {name: value for name, value in values.items() if value.strip()}
        self.blanker = Blanker.of(self.values.values())
        self.log_blanker = self.blanker.also(_operators_folders(run))

    def problems(self, needed: Mapping[str, str], pinned: Iterable[Path]) -> Iterator[Problem]:
        """`needed` has each secret with a system that names it. `pinned` is read only if there is a key."""
        for name, system in needed.items():
            if (variable := self._variables.get(name)) and name not in self.values:
                state = "is empty" if variable in os.environ else "is not set"
                message = f"the environment variable {variable} {state}, and the system {system!r} needs it"
                yield Problem("missing_secret", message)
        keys = {name: value.strip() for name, value in self.values.items() if not is_placeholder(value)}
        for name in [name for name, value in keys.items() if is_too_short(value)]:
            del keys[name]
            least = f"{SHORTEST_SECRET} characters or {SHORTEST_NUMBER} digits"
            message = f"the value of {name} has under {least}, so blanking it would damage ordinary text"
            yield Problem("ordinary_secret", f"{message}; {REMEDY}")
        blankers = {name: Blanker.of([value]) for name, value in keys.items()}
        for path in pinned if blankers else ():
            for name in _found_in(path, blankers):
                del blankers[name]
                message = (
                    f"holds the value of {name}, so blanking it would change results; if it is there by"
                    f" mistake, take it out and freeze again. Otherwise {REMEDY}"
                )
                yield Problem("ordinary_secret", message, str(path))


def _found_in(path: Path, blankers: Mapping[str, Blanker]) -> list[str]:
    found, overlap = set(), b""
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            data = overlap + chunk
            found |= {name for name, blanker in blankers.items() if blanker.finds(data)}
            overlap = data[-(CHUNK_BYTES >> 6) :]
    return sorted(found)


def _operators_folders(run: Path) -> dict[bytes, bytes]:
    """A traceback from the machine's own Python would name them in the log."""
    places = {"~": Path(os.path.expanduser("~")), "RUN": run.resolve()}
    if sys.prefix != sys.base_prefix:
        places["VENV"] = Path(sys.prefix)
    return {
        os.fsencode(f"{place}/"): f"{word}/".encode()
        for word, place in places.items()
        # A folder at the top, such as /run or /tmp, names nobody and is common in other text.
        if place.is_absolute() and (len(place.parts) > 2 or place == Path("/root"))
    }
