"""The scorer `manifest`: is the reply a valid manifest? ts_manifest, which is staged here, decides."""

import msgspec
from common import Fatal, Json, parse_json
from dataset import Item
from prompts import Template
from reply import Reply
from scorers import Scorer, Verdict
from settings import Settings

import ts_manifest


class ManifestScorer(Scorer):
    uses_targets = False
    uses_confidence = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._kind = Template(settings.kind or "", "kind")
        self.columns = self._kind.columns
        self._schemas = {kind: self._schema(name) for kind, name in (settings.kind_schemas or {}).items()}
        self._by_kind: dict[str, ts_manifest.Scorer] = {}
        if not self.columns:
            self._compile(settings.kind or "")

    def check(self, item: Item) -> None:
        if (kind := self._kind.fill(item.record)) not in self._by_kind:
            try:
                self._compile(kind)
            except Fatal as fault:
                raise item.record.fault(str(fault)) from None

    def unknown(self, item: Item) -> Verdict:
        # An empty object parses, so its result names every metric of the kind.
        outcome, score = ts_manifest.row_values(self._by_kind[self._kind.fill(item.record)].score("{}"))
        return Verdict(None, None, outcome=dict.fromkeys(outcome), score=dict.fromkeys(score))

    def score(self, item: Item, messages: list[Json], reply: Reply) -> Verdict:
        span = self.find(reply)
        result = self._by_kind[self._kind.fill(item.record)].score(reply.text[slice(*span)] if span else "")
        outcome, score = ts_manifest.row_values(result)
        trace = {"manifest": msgspec.to_builtins(result)}
        return Verdict(result.passed, span, outcome=outcome, score=score, trace=trace)

    def _compile(self, kind: str) -> None:
        capabilities = self.settings.capabilities
        try:
            self._by_kind[kind] = ts_manifest.Scorer(kind, schemas=self._schemas, capabilities=capabilities)
        except ts_manifest.CallerError as error:
            raise Fatal(str(error)) from None

    def _schema(self, name: str) -> Json:
        try:
            schema: Json = parse_json(self.settings.input(name, "kind_schemas").read_bytes())
        except (ValueError, RecursionError) as error:
            raise Fatal(f"{name}: is not JSON: {error}") from None
        return schema
