"""Rules on rows that ts-run applies as they are written, and the readers of rows apply again."""

import unicodedata

MAX_NAMES = 1_000
"""Of a pack's outcomes, of its scores and of its costs."""
MAX_CLASSES = 2_000
"""Of one label."""
MAX_MAGNITUDE = 1e50
"""Far above any measurement, and low enough that sums of cubes cannot overflow."""
LOOKALIKE = "differ only by case, spaces or Unicode form"


def folded(text: str) -> str:
    """Texts that fold alike differ only by case, spaces or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


class Spellings:
    """Among the values of one stratum, or the names of one kind, no two may fold alike.

    Whoever first sees a value checks it, so that the slip is found while it can still be mended.
    """

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, str]] = {}

    def clash(self, text: str, place: str) -> str | None:
        """What is wrong, if an earlier text is another spelling of this one. `place` is where it stands."""
        other, where = self._first.setdefault(folded(text), (text, place))
        if other == text:
            return None
        return f"{shown(text, other)} here and {shown(other, text)} at {where} {LOOKALIKE}; spell them alike"


def shown(text: str, other: str) -> str:
    """In quotes, and with escapes where it would look the same as the other."""
    same = unicodedata.normalize("NFC", text) == unicodedata.normalize("NFC", other)
    return ascii(text) if same else repr(text)
