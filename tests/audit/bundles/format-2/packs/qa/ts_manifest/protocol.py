"""Requests, as a hub sends them."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ts_manifest.result import CallerError, Result
from ts_manifest.scorer import Scorer

MAX_CACHED_SCORERS = 256


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    kind: str | None = None
    capabilities: list[str] | None = None
    schemas: dict[str, dict[str, Any]] = {}


class Target(Struct, frozen=True, gc=False):
    id: str | None = None


class Request(Struct, frozen=True, gc=False):
    """A hub may send more than this, such as the prompt. `id`, `attempt` and `stratum` only label rows."""

    output: str
    kind: str | None = None
    target: Target | None = None
    options: Options | None = None
    id: str | int | None = None
    attempt: Annotated[int, Meta(ge=0)] | None = None
    stratum: dict[str, str] | None = None


class Engine:
    """Scores requests of any kind. `defaults` fills in what a request leaves out."""

    def __init__(self, defaults: Options | None = None) -> None:
        self._defaults = defaults or Options()
        self._scorers: dict[tuple[str | None, str | None, bytes | None], Scorer] = {}

    def score(self, request: Request) -> Result:
        target, options = request.target, request.options
        key = (request.kind, target.id if target else None, fingerprint(options) if options else None)
        if (scorer := self._scorers.get(key)) is None:
            if len(self._scorers) >= MAX_CACHED_SCORERS:
                self._scorers.clear()
            scorer = self._scorers[key] = self._compile(request)
        return scorer.score(request.output)

    def _compile(self, request: Request) -> Scorer:
        options, defaults = request.options or Options(), self._defaults
        named = [kind for kind in (options.kind, request.kind, defaults.kind) if kind is not None]
        return Scorer(
            named[0] if named else None,
            target_id=request.target.id if request.target else None,
            schemas=defaults.schemas | options.schemas,
            capabilities=defaults.capabilities if options.capabilities is None else options.capabilities,
        )


def fingerprint(options: Options) -> bytes:
    try:
        return msgspec.json.encode(options)
    except (TypeError, UnicodeEncodeError, RecursionError) as error:
        raise CallerError(f"the options are not JSON: {error}") from None


def to_request(request: object) -> Request:
    try:
        return msgspec.convert(request, Request)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise CallerError(f"bad request: {error}") from None


_engine = Engine()


def score(request: Mapping[str, Any]) -> dict[str, Any]:
    """What `manifest-score` answers to this request. Raises CallerError where that exits 2."""
    answer: dict[str, Any] = msgspec.to_builtins(_engine.score(to_request(request)))
    return answer
