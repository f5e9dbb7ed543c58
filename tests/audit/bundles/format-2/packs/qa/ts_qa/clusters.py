"""Which items are not independent. Freeze pins the result, and an auditor can derive it again."""

import hashlib
from typing import Any

import msgspec

from ts_qa.records import Prompt


def request_key(prompt: Prompt, more: list[Any]) -> bytes:
    """Equal for items that ask the same. `more` has any other values of the row that are sent."""
    messages = [
        (m.role, m.text, [image.sha256 for image in m.images], [(c.name, c.arguments) for c in m.tool_calls])
        for m in prompt.messages
    ]
    asked = msgspec.json.encode((messages, prompt.tools, prompt.follow_ups, more), order="sorted")
    return hashlib.sha256(asked).digest()[:16]


class Clusters:
    """Joins items that the data puts in one cluster, or that make the same request, as a copy is no news."""

    def __init__(self) -> None:
        self._ids: list[str] = []
        self._parents: list[int] = []
        self._firsts: dict[str | bytes, int] = {}

    def add(self, item_id: str, given: str, request: bytes) -> None:
        """`given` is the value of `cluster_column`, or empty."""
        index = len(self._ids)
        self._ids.append(item_id)
        self._parents.append(index)
        for key in (request, given) if given else (request,):
            if (first := self._firsts.setdefault(key, index)) != index:
                self._parents[self._root(index)] = self._root(first)

    def names(self) -> list[str | None]:
        """For each item. A cluster is named by the least of its given values, or else of its ids."""
        roots = [self._root(index) for index in range(len(self._ids))]
        by_id: dict[int, str] = {}
        for index, root in enumerate(roots):
            if root != index:
                by_id[root] = min(by_id.get(root, self._ids[root]), self._ids[index])
        given = sorted((key for key in self._firsts if isinstance(key, str)), reverse=True)
        # An id can equal a value that another cluster was given, as when both count from 1.
        names = {root: f"item {name}" if name in self._firsts else name for root, name in by_id.items()}
        names |= {roots[self._firsts[name]]: name for name in given}
        return [names.get(root) for root in roots]

    def _root(self, index: int) -> int:
        parents = self._parents
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index
