"""Rules on rows that ts-run applies as they are written, and the readers of rows apply again."""

import unicodedata

MAX_NAMES = 1_000
"""Of a pack's outcomes, of its scores and of its costs."""
MAX_MAGNITUDE = 1e50
"""Far above any measurement, and low enough that sums of cubes cannot overflow."""


def folded(text: str) -> str:
    """Texts that fold alike differ only by case, spaces or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())
