"""labels.json: people's labels on the items that a frozen plan draws."""

from typing import Literal

from ts_format.records.base import Hashes, Name, Record, Sha256


class HumanLabel(Record, frozen=True, kw_only=True, gc=False):
    """`human` is the name that the plan's `judged` gives to these labels."""

    pack_id: Name
    item_id: Name
    human: Name
    value: bool


class Sheet(Record, frozen=True, kw_only=True):
    """One file that was taken back, and the labels that were new in it. `name` has no folder."""

    name: str
    sha256: Sha256
    labels: list[HumanLabel]


class Labels(Record, frozen=True, kw_only=True):
    """`inputs` hashes the lock and the rows. A drawn item that has no label here has a missing one."""

    format: Literal["ts-labels/1"] = "ts-labels/1"
    inputs: Hashes
    sheets: list[Sheet]
