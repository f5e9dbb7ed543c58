"""From a user's table to the lines that freeze pins. Every row is checked before a request is paid for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import msgspec

import ts_tables
from ts_core import files
from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_format import layout
from ts_format.arguments import described
from ts_format.records.lock import Lock, LockedPack
from ts_format.row_rules import Spellings
from ts_plan import row_ids
from ts_plan.qa_inputs import UserInputs
from ts_qa import dataset
from ts_qa.clusters import Clusters, request_key
from ts_qa.evaluation import Evaluation
from ts_qa.item import Item, NoValue
from ts_qa.settings import Settings, read_settings
from ts_qa.templates import OPTIONS
from ts_qa.values import Mistake
from ts_tables.table import Row, Table, listed

SHOWN_OF_A_KIND, KINDS_SHOWN = 5, 20


class Source:
    """One pass over a data set. It holds a few dozen bytes for each row, and leaves the rest on disk.

    `absent` has the columns that no row has, each with a message. `problems` has the faults of rows.
    """

    def __init__(self, path: Path, settings: Settings, evaluation: Evaluation, *, hide_ids: bool) -> None:
        self._settings, self._evaluation, self._hide_ids = settings, evaluation, hide_ids
        used = [name for name in evaluation.columns if name != OPTIONS or not settings.choices_column]
        self.columns = list(dict.fromkeys([*used, *dataset.own_columns(settings)]))
        self.table = _open(path, self.columns, settings)
        self.absent = _absent(self.table, self.columns)
        self.problems: list[Problem] = []

        self._ids: dict[str, int] = {}
        self._copies: Counter[str] = Counter()
        self._content_hashes: list[str] = []
        self._clusters = Clusters()
        self._strata: set[tuple[str, str]] = set()
        self._spellings: defaultdict[str, Spellings] = defaultdict(Spellings)
        self._unfilled = {*settings.strata_columns, *filter(None, [settings.cluster_column])}
        self._kinds: Counter[str] = Counter()
        self._last_shown: dict[str, int] = {}

    @property
    def rows(self) -> int:
        return len(self._ids)

    def check(self, kept: IO[bytes] | None = None) -> None:
        """`kept` is given each row's used columns, for `lines`."""
        # A misspelt placeholder must not hide what else is wrong with the rows.
        stand_ins = {name: name for name in self.absent if name in self._evaluation.prompts.columns}
        encode = msgspec.json.Encoder().encode
        seen = 0
        said: set[str] = set()
        try:
            for row in self.table:
                seen += 1
                fields = {column: row.get(column) for column in self.columns} | stand_ins
                try:
                    text = encode(fields)
                    self._admit(row, Item("", fields, row.place, decimal_comma=self.table.decimal_comma))
                except NoValue as mistake:
                    if mistake.column not in self.absent:
                        self._fault(row, f"{mistake}; the row has: {row.columns()}")
                except Mistake as mistake:
                    # One with no place, such as what an API cannot carry, is shown for its first row only.
                    if (message := str(mistake)) not in said:
                        self._fault(row, message)
                    if not message.startswith(row.place):
                        said.add(message)
                except UnicodeEncodeError:
                    self._fault(row, "holds half of a pair of \\u escapes, which is no character")
                except RecursionError:
                    self._fault(row, "is nested too deeply")
                else:
                    if kept:
                        kept.write(text + b"\n")
        except Refusal as refusal:
            self.problems += refusal.problems
        self._finish(seen)

    def _admit(self, row: Row, item: Item) -> None:
        settings = self._settings
        if self._hide_ids or not settings.id_column:
            content = row_ids.content_hash(row.fields)
            if self._hide_ids:
                self._content_hashes.append(content)
        if not settings.id_column or settings.id_column in self.absent:
            item_id = content[: row_ids.ID_CHARACTERS] if not settings.id_column else str(row.number)
            if item_id in self._ids:
                self._copies[item_id] += 1
                item_id = f"{item_id}-{self._copies[item_id] + 1}"
        elif not (item_id := dataset.label(item, settings.id_column)):
            raise item.mistake(f"no id in {settings.id_column!r}; the row has: {row.columns()}")
        elif item_id in self._ids:
            raise item.mistake(f"the id {item_id!r} is also at {self.table.place(self._ids[item_id])}")
        self._ids[item_id] = row.number

        item = dataset.completed(msgspec.structs.replace(item, id=item_id), settings)
        if cluster := dataset.label(item, settings.cluster_column):
            self._unfilled.discard(settings.cluster_column)
        for key, value in item.stratum.items():
            if (key, value) not in self._strata:
                self._strata.add((key, value))
                self._unfilled.discard(key)
                if clash := self._spellings[key].clash(value, row.place):
                    self._fault(row, f"{key}: {clash}")
        prompt = self._evaluation.admit(item)
        sent = [item.get(column) for column in self._evaluation.body_columns]
        self._clusters.add(item_id, cluster, request_key(prompt, sent))

    def _fault(self, row: Row, message: str) -> None:
        """One slip is often in every row, and must not bury the others."""
        message = message.removeprefix(f"{row.place}: ")
        kind = re.sub(r"""'.*'|".*"|\d+""", "", message.partition(";")[0], flags=re.DOTALL)[:60]
        self._kinds[kind] += 1
        if self._kinds[kind] <= SHOWN_OF_A_KIND and (
            kind in self._last_shown or len(self._kinds) <= KINDS_SHOWN
        ):
            self._last_shown[kind] = len(self.problems)
            self.problems.append(row.problem(message, "bad_row"))

    def _finish(self, seen: int) -> None:
        for kind, at in self._last_shown.items():
            if (more := self._kinds[kind] - SHOWN_OF_A_KIND) > 0:
                last = self.problems[at]
                self.problems[at] = last._replace(
                    message=f"{last.message} (and {more:,} more row(s) like it)"
                )
        if self.problems:
            return
        if not seen:
            self.absent = {}
            self.problems.append(Problem("bad_table", "has no rows", self.table.name))
        elif not self.absent:
            self.absent = {
                name: f"no row of {self.table.name} has a value for {name!r}" for name in self._unfilled
            }

    def lines(self, kept: IO[bytes]) -> Iterator[bytes]:
        """Only once every row is known can any row's cluster be."""
        disguise = row_ids.disguise(self._content_hashes) if self._hide_ids else str
        encode = msgspec.json.Encoder().encode
        kept.seek(0)
        for item_id, cluster, row in zip(self._ids, self._clusters.names(), kept, strict=True):
            line = dataset.Line(
                id=disguise(item_id),
                cluster=cluster and disguise(f"cluster {cluster}" if self._hide_ids else cluster),
                decimal_comma=self.table.decimal_comma,
                row=msgspec.Raw(row[:-1]),
            )
            yield encode(line) + b"\n"

    def write(self, target: Path) -> None:
        """The lines that freeze pins, or none if a column is `absent`. Refuses a faulty row."""
        with TemporaryFile() as kept, target.open("wb") as file:
            self.check(kept)
            refuse_any(self.problems)
            file.writelines(() if self.absent else self.lines(kept))


def _open(path: Path, columns: list[str], settings: Settings) -> Table:
    def read(wanted: list[str]) -> Table:
        return ts_tables.read(path, wanted, header=settings.columns, part=settings.data_part)

    try:
        return read(columns)
    except Refusal:
        # A sheet that lacks some of the columns is still read, so that all that is wrong is listed at once.
        for column in columns:
            with suppress(Refusal):
                table = read([column])
                if len(present := list(filter(table.has, columns))) < len(columns):
                    return read(present)
        raise


def _absent(table: Table, columns: list[str]) -> dict[str, str]:
    """Usually the first row settles it."""
    left = columns
    try:
        for row in table:
            if not (left := [column for column in left if row.get(column) is None]):
                break
    except Refusal:
        return {}
    absent = {}
    for column in left:
        if table.has(column):
            absent[column] = f"no row of {table.name} has a value for {column!r}"
        else:
            hint = suggestion(column, filter(None, table.columns))
            hint = hint if hint.endswith("?") else f"; the columns are: {listed(table.columns)}"
            if column == OPTIONS:
                hint += "; {options} lists a row's options only with choices_column"
            absent[column] = f"{table.name} has no column {column!r}{hint}"
    return absent


def pin_again(lock: Lock, pack: LockedPack, inputs: Mapping[str, Path], target: Path) -> None:
    """A private pack's pinned data is not in its run, so it is made again from the user's inputs."""
    assert pack.data
    user_inputs = UserInputs(inputs)
    roles = {role: lock.systems[name] for role, name in pack.systems.items()}
    try:
        settings = read_settings(pack.params)
        evaluation = Evaluation(settings, described(roles), user_inputs)
    except Mistake as mistake:
        raise Refusal(Problem("bad_parameter", f"{pack.id}: {mistake}")) from None
    source = Source(user_inputs.path(pack.data.name), settings, evaluation, hide_ids=not pack.publish_ids)
    source.write(target)
    if files.sha256_file(target) != pack.inputs[layout.PINNED_DATA].sha256:
        message = "no longer reads as it did when the plan was frozen; run it with the release that froze it"
        raise Refusal(Problem("pin_changed", message, source.table.name))
