"""What people read to label an item. Nothing here tells what the judge said."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ts_core.problems import Problem, Refusal
from ts_format import reader, rundir
from ts_format.records.row import Row
from ts_items import messages, rows, traces
from ts_items.records import ASSISTANT
from ts_qa import trace
from ts_qa.scorers.judge import rubric_in


class Texts(NamedTuple):
    """`rubrics` are by the name of the human labels."""

    question: str
    reply: str
    rubrics: dict[str, str]


def of(run: reader.Run, chosen: Sequence[Row]) -> Iterator[Texts | None]:
    """None for a row that failed before there was a reply."""
    assert run.lock
    packs = {pack.id: pack for pack in run.lock.packs}
    private = {(row.pack_id, row.item_id): row for row in chosen if packs[row.pack_id or ""].private}
    # The merged rows of a private pack name no trace, but its attempts' rows do.
    for row in (row for batch in (rows.so_far(run) if private else ()) for row in batch):
        if (row.pack_id, row.item_id) in private:
            private[row.pack_id, row.item_id] = row
    beside = reader.Run(rundir.private_folder(run.path))
    for merged in chosen:
        row = private.get((merged.pack_id, merged.item_id), merged)
        folder, pack = beside if (row.pack_id, row.item_id) in private else run, packs[row.pack_id or ""]
        data = _trace(folder, row.trace_ref) if row.trace_ref else b""
        said = traces.read(data, row).messages if data else []
        answered = bool(said) and said[-1].role == ASSISTANT
        if row.error is not None and not answered:
            yield None
            continue
        asked = said[:-1] if answered else said
        question = "\n\n".join(f"{each.role}: " * (len(asked) > 1) + each.in_words() for each in asked)
        rubrics = {
            pair.human: _rubric(data, pair.judge)
            for pair in reversed(run.lock.analysis.judged)
            if pack.manifest.is_qa and pair.pack_id in (None, pack.id)
        }
        yield Texts(question, said[-1].in_words() if answered else "", rubrics)


def _trace(folder: reader.Run, name: str) -> bytes:
    if folder.leads_outside(name):
        raise Refusal(Problem("bad_trace", "leads out of the run", folder.place(name)))
    return folder.read(name)


def _rubric(data: bytes, check: str) -> str:
    """As the judge was given it, filled in from the item."""
    for exchange in trace.decode(data).exchanges:
        if exchange.step == f"judge {check}" and exchange.request:
            for text in messages.within(trace.Exchange(step="", body=exchange.request).document()):
                if isinstance(text, str) and (rubric := rubric_in(text)):
                    return rubric
    return ""
