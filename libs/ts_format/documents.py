"""A stored JSON document as its record, whichever release wrote it."""

import importlib
import re
from codecs import BOM_UTF8
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from ts_core import __version__
from ts_core.problems import Problem, Refusal

T = TypeVar("T", bound=msgspec.Struct)
FORMAT = re.compile(r"ts-([a-z-]+)/([1-9][0-9]{0,5})")
NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _Named(msgspec.Struct):
    format: str = ""


def format_of(data: bytes) -> tuple[str, int] | None:
    """Such as ("lock", 2). None for anything that does not name a format of ours."""
    try:
        return _parsed(msgspec.json.decode(data, type=_Named).format)
    except NOT_JSON:
        return None


def has_key(data: bytes, key: str) -> bool:
    """Whether this is a JSON object with that key, which tells another program's file of the same name."""
    try:
        return key in msgspec.json.decode(data.removeprefix(BOM_UTF8), type=dict[str, msgspec.Raw])
    except NOT_JSON:
        return False


def decode(data: bytes, record: type[T], place: str) -> T:
    try:
        return msgspec.json.decode(data, type=record)
    except NOT_JSON as error:
        unfit = Problem("bad_json", str(error), place)
    named = get_args(get_type_hints(record).get("format"))
    found, current = format_of(data), _parsed(named[0]) if named else None
    if not found or not current or found[0] != current[0] or found == current:
        raise Refusal(unfit)
    kind, version = found
    if version > current[1]:
        message = (
            f"is in the format ts-{kind}/{version}, from a newer release; "
            f"version {__version__} reads up to ts-{kind}/{current[1]}, so upgrade touchstone-tools"
        )
        raise Refusal(Problem("newer_format", message, place))
    upgrade = importlib.import_module(f"ts_format.upgrades.{kind.replace('-', '_')}").upgrade
    try:
        upgraded: dict[str, Any] = upgrade(msgspec.json.decode(data))
        return msgspec.json.decode(msgspec.json.encode(upgraded), type=record)
    except (*NOT_JSON, LookupError, TypeError, ValueError, AttributeError) as error:
        # An upgrade may take the old shape for granted, so a damaged document trips it.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise Refusal(Problem("bad_json", f"is not a valid ts-{kind}/{version}: {cause}", place)) from None


def _parsed(name: str) -> tuple[str, int] | None:
    return (found[1], int(found[2])) if (found := FORMAT.fullmatch(name)) else None
