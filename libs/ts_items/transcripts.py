"""Where a row's texts are: in its trace, among the imported texts, or nowhere."""

from collections.abc import Iterator, Sequence

from ts_format import texts
from ts_format.reader import Run
from ts_format.records.row import MAX_TRACE_BYTES, Row
from ts_format.records.sources import Texts
from ts_items import traces
from ts_items.records import ASSISTANT, USER, Message, Transcript

NOT_IMPORTED = Transcript(absent="The texts were not imported; ts-import --texts keeps them.")
PRIVATE = Transcript(absent="The pack is private, so its texts are not in the run.")
NO_TRACE = Transcript(absent="The row names no trace.")


def of(run: Run, rows: Sequence[Row]) -> Iterator[Transcript]:
    """For each row in turn. Give many rows at once, since imported texts share their files."""
    private = {pack.id for pack in run.lock.packs if pack.private} if run.lock else set()
    imported = texts.of(run, rows) if run.sources and run.sources.texts else [None] * len(rows)
    for row, kept in zip(rows, imported, strict=True):
        if kept:
            yield _imported(kept)
        elif row.pack_id in private:
            yield PRIVATE
        elif run.sources:
            yield NOT_IMPORTED
        else:
            yield _from_file(run, row.trace_ref, row) if row.trace_ref else NO_TRACE


def _imported(kept: Texts) -> Transcript:
    said = [Message(role, text) for role, text in ((USER, kept.prompt), (ASSISTANT, kept.reply)) if text]
    return Transcript(messages=said, prompt=kept.prompt or "", target=kept.target or "")


def _from_file(run: Run, name: str, row: Row) -> Transcript:
    """Rows can come from anywhere, so only a plain file inside the run is opened."""
    if not run.exists(name) or run.leads_outside(name):
        return Transcript(absent=f"Its trace {name} is not in this directory.")
    if (data := run.read_at_most(name, MAX_TRACE_BYTES)) is None:
        return Transcript(absent=f"Its trace {name} is over {MAX_TRACE_BYTES >> 20} MiB, too long to show.")
    return traces.read(data, row)
