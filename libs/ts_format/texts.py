"""The prompts, replies and targets of imported rows."""

from collections.abc import Iterable

from ts_format import layout
from ts_format.reader import Run
from ts_format.records.row import Row
from ts_format.records.sources import Texts


def of(run: Run, rows: Iterable[Row]) -> list[Texts | None]:
    """For each row in turn, or None if its texts were not imported. Reads only the files that these name."""
    keys = [(row.trace_ref or "", row.pack_id, row.item_id, row.replicate) for row in rows]
    hashes = run.sources.texts if run.sources else {}
    found: dict[tuple[str, str | None, str, int | None], Texts] = {}
    wanted = set(keys)
    for name in sorted({key[0] for key in keys} & hashes.keys()):
        for texts in run.lines(name, Texts):
            if (key := (name, texts.pack_id, texts.item_id, texts.replicate)) in wanted:
                found[key] = texts
        run.check_fresh(layout.SOURCES, {name: hashes[name]}, "run ts-import again")
    return [found.get(key) for key in keys]
