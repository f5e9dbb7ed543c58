"""A qa pack's inputs: in the bundle, or shown to the auditor."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from ts_format import layout, trees
from ts_format.reader import Run
from ts_format.records.lock import LockedPack
from ts_qa.evaluation import Evaluation
from ts_qa.inputs import Inputs
from ts_qa.item import Item
from ts_qa.prompts import Prompts
from ts_qa.records import Prompt
from ts_qa.settings import Settings
from ts_qa.values import Json, Mistake


class BundleInputs:
    def __init__(self, run: Run, pack: LockedPack) -> None:
        self._run, self._pack, self._folder = run, pack, f"{layout.INPUTS}/{pack.id}/"

    def names(self) -> list[str]:
        return sorted(self._pack.inputs)

    def exists(self, name: str) -> bool:
        return self._run.exists(self._folder + name)

    def files(self, name: str) -> list[str]:
        inside = [each.removeprefix(self._folder) for each in self._run.names(self._folder + name)]
        return [name] if self.exists(name) else sorted(inside)

    def open(self, name: str) -> IO[bytes]:
        return self._run.open(self._folder + name)


class WithRows:
    """Inputs whose pinned-data.jsonl, which they may lack, is the file that `open_rows` gives."""

    def __init__(self, inputs: Inputs, open_rows: Callable[[], IO[bytes]]) -> None:
        self._inputs, self._open_rows = inputs, open_rows
        self.names, self.files = inputs.names, inputs.files

    def exists(self, name: str) -> bool:
        return name == layout.PINNED_DATA or self._inputs.exists(name)

    def open(self, name: str) -> IO[bytes]:
        return self._open_rows() if name == layout.PINNED_DATA else self._inputs.open(name)


class _RememberingPrompts(Prompts):
    """The audit wants an item's prompt for its cluster, and again for each trace."""

    _last: tuple[Item, Prompt] | None = None

    def prompt(self, item: Item) -> Prompt:
        if not self._last or self._last[0] is not item:
            self._last = item, super().prompt(item)
        return self._last[1]


class Lenient(Evaluation):
    """Today's qa refuses some data that an earlier one ran, and can mostly score it all the same."""

    def __init__(self, settings: Settings, systems: Json, inputs: Inputs) -> None:
        super().__init__(settings, systems, inputs)
        self.prompts = _RememberingPrompts(settings, inputs)

    def admit(self, item: Item) -> Prompt:
        try:
            return super().admit(item)
        except Mistake:
            return self.prompts.prompt(item)

    def prepare(self) -> None:
        with suppress(Mistake):
            super().prepare()


def shown_inputs(pack: LockedPack, given: Sequence[tuple[str, Path]]) -> tuple[dict[str, Path], list[str]]:
    """A private pack's inputs that the auditor has, and the names given only with other contents."""
    found, others = {}, []
    for name, pin in pack.inputs.items():
        offered = [path for each, path in given if each == name]
        if match := next((path for path in offered if trees.pin(path) == pin), None):
            found[name] = match
        elif offered:
            others.append(name)
    return found, others


def data_name(pack: LockedPack, evaluation: Evaluation) -> str:
    """A lock of version 1 does not say which input is the data set."""
    if name := pack.data.name if pack.data else evaluation.settings.data:
        return name
    left = sorted(pack.inputs.keys() - evaluation.settings.named_inputs())
    if len(left) != 1:
        raise Mistake("it is not clear which input is the data set")
    return left[0]


def copy_out(inputs: Inputs, name: str, folder: Path) -> Path:
    """The table reader needs a file, and goes by the end of its name."""
    if not inputs.exists(name):
        raise Mistake(f"the data set {name} is not among the inputs")
    target = folder / f"source{''.join(Path(name).suffixes[-2:])[-40:]}"
    with inputs.open(name) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return target


def pin_rows(source: Path, pack: LockedPack, evaluation: Evaluation, target: Path) -> None:
    """Write the lines that freeze pins for this data set."""
    from ts_plan.data_sets import Source

    hide_ids = bool(pack.data) and pack.private and not pack.publish_ids
    table = Source(source, evaluation.settings, evaluation, hide_ids=hide_ids)
    table.write(target)
    for message in table.absent.values():
        raise Mistake(message)
