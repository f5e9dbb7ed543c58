"""Score outputs of one kind."""

from collections.abc import Iterable

from ts_manifest import kinds
from ts_manifest.parsing import Unparsed, parse_output
from ts_manifest.result import COVERAGE, ERROR_COUNT, PARSE, VALID, CallerError, Detail, Fault, Result
from ts_manifest.rules import GRAPH_RULES, RULES, Catalogue
from ts_manifest.schema_check import SchemaCheck, wrong_type

MAX_LISTED_CHARACTERS = 512 << 10
"""The validator builds all its errors at once, in a thousand times the memory of the text that has them."""
NOT_ALL_LISTED = Fault(
    "",
    "not_all_listed",
    f"is longer than {MAX_LISTED_CHARACTERS:,} characters, so only its first fault of shape is listed",
)


class Scorer:
    """Compiles a kind once, and raises CallerError if it cannot. Threads may share one."""

    def __init__(
        self,
        kind: str | None = None,
        *,
        target_id: str | None = None,
        schemas: kinds.Schemas | None = None,
        capabilities: Iterable[str] | None = None,
    ) -> None:
        self.kind, schema = kinds.choose(kind, target_id, schemas or {})
        if not isinstance(schema, dict):
            raise CallerError(f"the schema of the kind {self.kind!r} must be a JSON object")
        self._schema = SchemaCheck(self.kind, schema)
        self._catalogue = Catalogue(capabilities)
        keywords = kinds.keywords(self.kind, schema)
        self._required = keywords.required
        self._rules = [RULES[name] for name in keywords.rules]
        self._has_graph = any(name in GRAPH_RULES for name in keywords.rules)
        self._has_coverage = keywords.coverage and bool(keywords.required)
        self.metrics = [PARSE, VALID, ERROR_COUNT, *[COVERAGE] * self._has_coverage]

    def score(self, output: str) -> Result:
        """Any string gets a result."""
        if not isinstance(output, str):
            raise CallerError(f"the output must be a string, not {type(output).__name__}")
        detail = Detail(self.kind, False, [], [], [*self._required])
        if self._has_graph:
            detail.unknown_capabilities, detail.catalogue_given = 0, self._catalogue.given
        try:
            manifest, detail.fence_stripped = parse_output(output)
        except Unparsed as failure:
            detail.errors, detail.fence_stripped = [failure.fault], failure.fence_stripped
            return self._result(False, str(failure.fault), detail)
        if type(manifest) is dict:
            if len(output) <= MAX_LISTED_CHARACTERS:
                detail.errors = self._schema.faults(manifest)
            elif first := self._schema.first_fault(manifest):
                detail.errors, detail.warnings = first, [NOT_ALL_LISTED]
            detail.missing_required = [name for name in self._required if manifest.get(name) is None]
            for rule in self._rules:
                rule(manifest, self._catalogue, detail)
        else:
            detail.errors = [wrong_type("", "object", manifest)]
        return self._result(True, reason(detail), detail)

    def _result(self, parsed: bool, reason: str, detail: Detail) -> Result:
        valid = not detail.errors
        scores: dict[str, float] = {PARSE: int(parsed), VALID: int(valid), ERROR_COUNT: len(detail.errors)}
        if self._has_coverage:
            scores[COVERAGE] = (len(self._required) - len(detail.missing_required)) / len(self._required)
        return Result(scores, valid, reason, detail)


def reason(detail: Detail) -> str:
    """One line, although a path may hold any key that the model wrote."""
    if not detail.errors:
        return f"valid {detail.kind}"
    others = len(detail.errors) - 1
    line = f"invalid {detail.kind}: {str(detail.errors[0])[:300]}" + (
        f", and {others} more" if others else ""
    )
    return line if line.isprintable() else line.encode("unicode_escape").decode()
