"""Rows on standard output, or a run directory that says where they came from."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ts_core import files, table
from ts_core.problems import Problem, Refusal
from ts_format import layout, rundir
from ts_format.records.sources import Source, Sources
from ts_import.collector import Collector, Origin

SHOWN_FIGURES = 12


def remarks(collector: Collector) -> Iterator[str]:
    for origin in collector.origins:
        for remark in origin.remarks:
            yield f"{origin.name}: {remark}"
        if figures := origin.left_out:
            more = f" and {len(figures) - SHOWN_FIGURES:,} more" if len(figures) > SHOWN_FIGURES else ""
            named = ", ".join(figures[:SHOWN_FIGURES]) + more
            yield f"{origin.name}: figures left out, since they are not means of per-item values: {named}"
    # lm-eval's results and its samples list the same packs.
    for pack, name in {pack: origin.name for origin in collector.origins for pack in origin.packs}.items():
        if not pack.id:
            yield f"{name}: {pack.ids[0]} has no per-item value, so it gets no rows"
        elif pack.id not in pack.ids:
            yield f"{name}: an earlier pack has the same task and model, so this one is {pack.id}"


def encoded_rows(collector: Collector) -> Iterator[bytes]:
    return map(msgspec.json.Encoder().encode_lines, collector.rows())


def print_rows(collector: Collector) -> None:
    sys.stdout.buffer.writelines(encoded_rows(collector))


def refuse_unfit(run: Path) -> None:
    rundir.refuse_inside_bundle(run / layout.ITEMS)
    if (run / layout.LOCK).exists():
        raise Refusal(Problem("frozen", "has a frozen plan, and imported rows were not made by it", str(run)))


def write_run(collector: Collector, run: Path) -> Sources:
    """Importing the same again changes nothing, and anything else is refused."""
    with tempfile.TemporaryFile() as rows:
        rows.writelines(encoded_rows(collector))
        rows.seek(0)
        items_hash = hashlib.file_digest(rows, "sha256").hexdigest()
        sources = Sources(sources=[*map(source, collector.origins)], inputs={layout.ITEMS: items_hash})
        record = files.pretty_json(sources)
        existing = rundir.hashes(run, [layout.ITEMS, layout.SOURCES])
        if existing.items() - {(layout.ITEMS, items_hash), (layout.SOURCES, files.sha256(record))}:
            message = "holds other rows, which are never overwritten; import into a new directory"
            raise Refusal(Problem("exists", message, str(run)))
        run.mkdir(parents=True, exist_ok=True)
        # Rows last: a kill must not leave them without the record of where they came from.
        if layout.SOURCES not in existing:
            files.write(run / layout.SOURCES, record, replace=False)
        if layout.ITEMS not in existing:
            rows.seek(0)
            with files.writing(run / layout.ITEMS, replace=False) as file:
                shutil.copyfileobj(rows, file)
    return sources


def source(origin: Origin) -> Source:
    return Source(
        name=os.fsencode(Path(origin.name).name).decode(errors="replace"),
        sha256=origin.sha256,
        tool=origin.tool,
        tool_version=origin.version,
        models=list(dict.fromkeys(pack.model for pack in origin.packs if pack.model)),
        pack_ids=[pack.id for pack in origin.packs if pack.id],
        left_out=origin.left_out,
    )


def summary(collector: Collector) -> str:
    counts = ["items", "rows", "incomplete"]
    lines = [
        [
            pack.id,
            f"{len({item_id for item_id, _ in pack.seen}):,}",
            f"{len(pack.seen):,}",
            f"{pack.incomplete_rows:,}",
            " ".join(pack.names),
        ]
        for pack in collector.packs
    ]
    return table.render(["pack", *counts, "values"], lines, right=counts)
