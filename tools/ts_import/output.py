"""Rows on standard output, or a run directory that says where they came from."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path

import msgspec
from msgspec.structs import force_setattr

from ts_core import files, table
from ts_core.problems import Problem, Refusal
from ts_format import layout, rundir
from ts_format.defaults import without_defaults
from ts_format.records.row import Row
from ts_format.records.sources import Source, Sources, Texts
from ts_import.collector import Collector, Origin
from ts_import.observations import Said

SHOWN_FIGURES = 12
TEXTS_FILE_BYTES = 1 << 20
ENCODER = msgspec.json.Encoder()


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


def print_rows(collector: Collector) -> None:
    sys.stdout.buffer.writelines(map(ENCODER.encode_lines, collector.rows()))


def refuse_unfit(run: Path) -> None:
    rundir.refuse_inside_bundle(run / layout.ITEMS)
    if (run / layout.LOCK).exists():
        raise Refusal(Problem("frozen", "has a frozen plan, and imported rows were not made by it", str(run)))


def write_run(collector: Collector, run: Path) -> object:
    """Gives what sources.json holds. Importing the same again changes nothing; all else is refused."""
    with tempfile.TemporaryDirectory() as temporary:
        draft = Path(temporary)
        texts = TextFiles(draft)
        with (draft / layout.ITEMS).open("wb") as file:
            for rows, said in collector.rows_with_texts():
                if collector.keys.texts:
                    texts.add(rows, said)
                file.write(ENCODER.encode_lines(rows))
        texts.flush()
        sources = Sources(
            sources=[*map(source, collector.origins)],
            inputs={layout.ITEMS: files.sha256_file(draft / layout.ITEMS)},
            declared=collector.declarations(),
            texts=texts.hashes,
        )
        plain = without_defaults(sources) | {"format": sources.format, "frozen": sources.frozen}
        (draft / layout.SOURCES).write_bytes(record := files.pretty_json(plain))
        # Rows last: a kill must not leave them without the record of where they came from.
        hashes = {layout.SOURCES: files.sha256(record), **sources.texts, **sources.inputs}
        existing = {name: files.sha256_file(run / name) for name in hashes if (run / name).exists()}
        if existing.items() - hashes.items():
            message = "holds other rows, which are never overwritten; import into a new directory"
            raise Refusal(Problem("exists", message, str(run)))
        for name in filterfalse(existing.__contains__, hashes):
            (run / name).parent.mkdir(parents=True, exist_ok=True)
            with (draft / name).open("rb") as drafted, files.writing(run / name, replace=False) as final:
                shutil.copyfileobj(drafted, final)
    return plain


class TextFiles:
    """Small enough that one row's texts are quickly found, and large enough that a bundle has few."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.waiting = folder, bytearray()
        self.hashes: dict[str, str] = {}

    def name(self) -> str:
        return f"texts/{len(self.hashes):05}.jsonl"

    def add(self, rows: list[Row], said: Iterable[Said]) -> None:
        for row, parts in zip(rows, said, strict=False):
            if parts:
                force_setattr(row, "trace_ref", self.name())
                texts = Texts(
                    pack_id=row.pack_id or "", item_id=row.item_id, replicate=row.replicate or 0, **parts
                )
                self.waiting += ENCODER.encode(texts) + b"\n"
                if len(self.waiting) >= TEXTS_FILE_BYTES:
                    self.flush()

    def flush(self) -> None:
        if self.waiting:
            path = self.folder / self.name()
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(self.waiting)
            self.hashes[self.name()] = files.sha256(bytes(self.waiting))
            self.waiting.clear()


def source(origin: Origin) -> Source:
    return Source(
        name=os.fsencode(Path(origin.name).name).decode(errors="replace"),
        sha256=origin.sha256,
        tool=origin.tool,
        tool_version=origin.version,
        models=list(dict.fromkeys(pack.model for pack in origin.packs if pack.model)),
        pack_ids=[pack.id for pack in origin.packs if pack.id],
        left_out=origin.left_out,
        summary_rows=origin.summary_rows,
    )


def summary(collector: Collector) -> str:
    counts = ["items", "rows", "incomplete"]
    lines = [
        [
            pack.id,
            f"{pack.count_items():,}",
            f"{pack.count_rows():,}",
            f"{pack.incomplete_rows:,}",
            " ".join(pack.names),
        ]
        for pack in collector.packs
    ]
    return table.render(["pack", *counts, "values"], lines, right=counts)
