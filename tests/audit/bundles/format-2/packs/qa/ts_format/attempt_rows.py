"""How the rows that attempts wrote become a run's rows. The merge and all that look behind it share this."""

import posixpath
from collections.abc import Hashable

from ts_format import layout


class FirstAnswers:
    """An item's first row without an error stands, or else its last. So a retry cannot replace an answer."""

    def __init__(self) -> None:
        self.answered: set[Hashable] = set()

    def takes(self, item: Hashable, error: str | None) -> bool:
        """Whether this row takes the place of the item's earlier ones. Offer rows in the attempts' order."""
        if item in self.answered:
            return False
        if error is None:
            self.answered.add(item)
        return True


def trace_name(reference: str) -> str:
    """The file that a pack means by a trace_ref, relative to its output folder if it is inside that."""
    folder = f"/{layout.OUTPUT}/"
    path = reference if reference.startswith("/") else folder + reference
    return posixpath.normpath(path).removeprefix(folder)
