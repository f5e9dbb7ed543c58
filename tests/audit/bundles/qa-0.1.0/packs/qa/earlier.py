"""The replies of an earlier run, to be scored again without a request."""

from pathlib import Path

import records
from chat import Exchange
from common import Fatal, Json, parse_json
from reply import NotACompletion, Reply
from settings import Settings


class EarlierRun:
    """A reply is used only for the very request that it answered: endpoint, model, settings and messages."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.input(settings.rescore, "rescore")
        if not (self._folder / "items.jsonl").is_file():
            raise Fatal(f"rescore: the input {settings.rescore} is not a finished run: it has no items.jsonl")
        by_pack: dict[str, list[Json]] = {}
        for record in records.read(self._folder / "items.jsonl", ["item_id"]):
            rows = by_pack.setdefault(str(record.get("pack_id")), [])
            if record.get("trace_ref") and record.get("replicate") == settings.replicate:
                rows.append(record.fields)
        pack_id = settings.rescore_pack or (next(iter(by_pack)) if len(by_pack) == 1 else None)
        if pack_id not in by_pack:
            raise Fatal(f"rescore_pack must name a pack of the earlier run: {', '.join(by_pack)}")
        if not by_pack[pack_id]:
            raise Fatal(
                f"rescore: the earlier run has no traces of {pack_id}, replicate {settings.replicate}"
            )
        self._traces: dict[str, dict[str, str]] = {}
        for row in by_pack[pack_id]:
            question = str(self._read(row["trace_ref"]).get("question_sha256"))
            self._traces.setdefault(question, {})[row["item_id"]] = row["trace_ref"]

    def __contains__(self, question: str) -> bool:
        return question in self._traces

    def exchange(self, item_id: str, question: str) -> Exchange:
        if not (by_item := self._traces.get(question)):
            return Exchange({}, failures=["the earlier run did not make this request"])
        # Correcting a row's target changes its hash, and so its id, but not its question.
        name = by_item.get(item_id) or next(iter(by_item.values()))
        trace = self._read(name)
        try:
            if trace["response"] is None:
                return Exchange(trace["request"], failures=[f"in the earlier run, {trace['failures'][-1]}"])
            return Exchange(trace["request"], Reply(trace["response"]), trace["latency_s"])
        except (LookupError, NotACompletion):
            raise Fatal(f"{Path(self._folder.name, name)}: is not a trace that qa wrote") from None

    def _read(self, name: str) -> Json:
        try:
            return dict(parse_json((self._folder / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise Fatal(f"{Path(self._folder.name, name)}: cannot be read as a trace: {error}") from None
