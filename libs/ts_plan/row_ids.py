"""The ids of a data set's rows. Runs pair by them, so none of this may ever change."""

import hashlib
import hmac
from collections.abc import Callable, Iterable

from ts_qa.values import Json, as_text, digest

ID_CHARACTERS = 16


def content_hash(fields: Json) -> str:
    """The same for one row in any format, wherever it stands and however its columns are ordered."""
    filled = [
        (name.strip().casefold(), as_text(value)) for name, value in fields.items() if value not in (None, "")
    ]
    return digest(sorted(filled))


def disguise(content_hashes: Iterable[str]) -> Callable[[str], str]:
    """Hashes an id under a key that only the whole data set gives, so that no guess can be tried alone."""
    key = hashlib.sha256("".join(sorted(content_hashes)).encode()).digest()
    return lambda text: hmac.digest(key, text.encode(), "sha256").hex()[:ID_CHARACTERS]
