"""sources.json: where imported rows came from."""

from typing import Literal

from ts_format.records.base import Hashes, Record, Sha256
from ts_format.records.manifest import Declaration


class Source(Record, frozen=True, kw_only=True):
    """One file that was read. `name` has no folder; `left_out` names figures that rows cannot carry.

    `summary_rows` are the lines of a table that the user said were totals or notes, and so gave no rows.
    """

    name: str
    sha256: Sha256
    tool: str
    tool_version: str | None
    models: list[str]
    pack_ids: list[str]
    left_out: list[str]
    summary_rows: list[int] = []


class Sources(Record, frozen=True, kw_only=True):
    """Imported rows were not frozen in advance, and `frozen` says so.

    `inputs` hashes items.jsonl, and `texts` the files that the rows' `trace_ref` name. `declared` gives the
    direction or range of an outcome or score, in every pack that has it.
    """

    format: Literal["ts-sources/2"] = "ts-sources/2"
    frozen: bool = False
    sources: list[Source]
    inputs: Hashes
    declared: list[Declaration] = []
    texts: Hashes = {}


class Texts(Record, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A line of a file in texts/: what was asked and answered for one imported row."""

    pack_id: str
    item_id: str
    replicate: int
    prompt: str | None = None
    reply: str | None = None
    target: str | None = None
