"""sources.json: where imported rows came from."""

from typing import Literal

from ts_format.records.base import Hashes, Record, Sha256


class Source(Record, frozen=True, kw_only=True):
    """One file that was read. `name` has no folder; `left_out` names figures that rows cannot carry."""

    name: str
    sha256: Sha256
    tool: str
    tool_version: str | None
    models: list[str]
    pack_ids: list[str]
    left_out: list[str] = []


class Sources(Record, frozen=True, kw_only=True):
    """Imported rows were not frozen in advance, and `frozen` says so. `inputs` hashes items.jsonl."""

    format: Literal["ts-sources/1"] = "ts-sources/1"
    frozen: bool = False
    sources: list[Source]
    inputs: Hashes
