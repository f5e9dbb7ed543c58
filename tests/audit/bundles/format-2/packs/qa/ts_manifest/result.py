"""What scoring one output gives."""

from collections.abc import Iterable

from msgspec import Struct, field

PARSE = "json.parse"
VALID = "manifest.valid"
ERROR_COUNT = "manifest.errorCount"
COVERAGE = "schema.requiredCoverage"

MAX_POINTER_CHARACTERS = 1024


class CallerError(ValueError):
    """The request or its options are wrong, so the output gets no score."""


class Fault(Struct, frozen=True, gc=False):
    """An error or a warning. `path` is a JSON Pointer, and `message` says what is wrong with that place."""

    path: str
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.path or 'the output'} {self.message}"


class Detail(Struct, rename="camel", omit_defaults=True, gc=False):
    """Only the graph kinds have the last two fields."""

    kind: str
    fence_stripped: bool
    errors: list[Fault]
    warnings: list[Fault]
    missing_required: list[str]
    unknown_capabilities: int | None = None
    catalogue_given: bool | None = None


class Result(Struct, gc=False):
    scores: dict[str, float]
    passed: bool = field(name="pass")
    reason: str
    detail: Detail


def pointer(steps: Iterable[str | int]) -> str:
    """RFC 6901. It stops above a huge key, which every fault below that key would otherwise repeat."""
    path = ""
    for step in map(str, steps):
        if len(path) + len(step) > MAX_POINTER_CHARACTERS:
            break
        path += "/" + escaped(step)
    return path


def escaped(step: str) -> str:
    return step.replace("~", "~0").replace("/", "~1")


def row_values(result: Result) -> tuple[dict[str, bool | None], dict[str, float | None]]:
    """The `outcome` and `score` of a row.

    The error count does not apply to unparsed output: its one error would pull the mean down.
    """
    scores = result.scores
    parsed = scores[PARSE] == 1
    numbers: dict[str, float | None] = {ERROR_COUNT: scores[ERROR_COUNT]} if parsed else {}
    if COVERAGE in scores:
        numbers[COVERAGE] = scores[COVERAGE]
    return {PARSE: parsed, VALID: result.passed}, numbers
