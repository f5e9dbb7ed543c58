"""Which columns, or keys of metadata, the user wants as which part of a row."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from ts_core import cli
from ts_core.problems import suggestion

LETTERS = r"\w\u0300-\u1fff\u200c\u200d\u3099\u309a"
"""With the marks and joiners that many scripts spell words with, which \\w lacks."""
RENAMED = re.compile(rf"([{LETTERS}.-]+)=(.+)")
DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
TEXT_PARTS = ("prompt", "reply", "target")


class Keys(NamedTuple):
    """Each dict leads from a name in the row to a key in the source.

    With --wide, `systems` has the column of each system, and their one value leads to the first of these.
    """

    id: str | None = None
    cluster: str | None = None
    strata: dict[str, str] = {}
    scores: dict[str, str] = {}
    texts: bool = False
    outcomes: dict[str, str] = {}
    classes: dict[str, tuple[str, str]] = {}
    """For each label, the columns of its target and its answer."""
    costs: dict[str, str] = {}
    pack: str | None = None
    replicate: str | None = None
    confidence: str | None = None
    decimal: str | None = None
    systems: dict[str, str] = {}
    optional: list[str] = []
    text_columns: dict[str, str] = {}
    header: list[str] | None = None
    part: str | None = None
    lines: dict[str, list[tuple[str, int]]] = {}
    """For --summary and --item, each file's name, which may be empty, and line."""

    @classmethod
    def from_command_line(cls, args: cli.Args) -> Self:
        decimal = args.value("--decimal")
        if decimal is not None and decimal not in DECIMAL_MARKS:
            cli.misuse(f"--decimal takes point or comma, not {decimal!r}")
        text_columns = {part: column for part in TEXT_PARTS if (column := args.value(f"--{part}"))}
        header = args.value("--columns")
        keys = cls(
            id=args.value("--id"),
            cluster=args.value("--cluster"),
            strata=named(args, "--stratum"),
            scores=named(args, "--score"),
            outcomes=named(args, "--outcome"),
            classes={name: label_columns(name, text) for name, text in named(args, "--label").items()},
            costs=named(args, "--cost"),
            pack=args.value("--pack"),
            replicate=args.value("--replicate"),
            confidence=args.value("--confidence"),
            decimal=DECIMAL_MARKS.get(decimal or ""),
            texts=args.flag("--texts") or bool(text_columns),
            text_columns=text_columns,
            header=[name.strip() for name in header.split(",")] if header else None,
            optional=list(map(str.strip, args.values("--optional"))),
            part=args.value("--part"),
            lines={option: named_lines(args, option) for option in ("--summary", "--item")},
        )
        if both := keys.scores.keys() & keys.outcomes.keys():
            cli.misuse(f"{min(both)!r} cannot be both an outcome and a score; rename one with NAME=COLUMN")
        if both := keys.classes.keys() & (keys.outcomes | keys.scores):
            cli.misuse(f"--label makes the outcome {min(both)!r}, so give it a name of its own")
        values = keys.value_columns()
        for name in sorted({*keys.optional} - values.keys()):
            cli.misuse(f"--optional {name}: no --outcome or --score has that name{suggestion(name, values)}")
        if keys.optional and (values.keys() <= {*keys.optional} or args.flag("--wide")):
            cli.misuse("--optional needs another --outcome or --score that every row has, and no --wide")
        wide = args.value("--wide")
        return keys if wide is None else keys.widened(wide.strip())

    def widened(self, name: str) -> Self:
        if not name or bool(self.outcomes) == bool(self.scores):
            cli.misuse("--wide NAME needs the column of each system, all as --outcome or all as --score")
        if self.pack or self.costs or self.classes or self.confidence or "reply" in self.text_columns:
            cli.misuse(
                "--wide has several systems a row, so it takes no --pack, --cost, --confidence, --label "
                "or --reply"
            )
        systems = self.outcomes or self.scores
        value = {name: next(iter(systems.values()))}
        if self.outcomes:
            return self._replace(systems=systems, outcomes=value)
        return self._replace(systems=systems, scores=value)

    def value_columns(self) -> dict[str, str]:
        """For each outcome and score, the column that is empty where it was not asked."""
        return self.outcomes | self.scores | {name: target for name, (target, _) in self.classes.items()}

    def labels(self) -> list[str]:
        """The keys that say what an item is, as against how it went."""
        return [key for key in (self.id, self.cluster, *self.strata.values()) if key is not None]

    def table_only(self) -> list[str]:
        others = (
            self.pack,
            self.replicate,
            self.confidence,
            *self.systems.values(),
            *(column for both in self.classes.values() for column in both),
            *self.text_columns.values(),
        )
        return [*self.outcomes.values(), *self.costs.values(), *(key for key in others if key is not None)]

    def lines_of(self, file_name: str, option: str) -> set[int]:
        given = self.lines.get(option, [])
        return {line for name, line in given if not name or Path(name) == Path(file_name)}

    def refuse_unused(self, *, tables: bool) -> None:
        if not tables and (self.table_only() or any(self.lines.values())):
            cli.misuse(
                "no FILE is a table, and --outcome and the options after it in --help are for tables only"
            )


def label_columns(name: str, text: str) -> tuple[str, str]:
    target, _, answer = map(str.strip, text.partition(","))
    if name == text or not target or not answer or target == answer:
        cli.misuse(f"--label takes a name and two columns, as in topic=expected,predicted, not {text!r}")
    return target, answer


def named_lines(args: cli.Args, option: str) -> list[tuple[str, int]]:
    found = []
    for given in args.values(option):
        name, _, line = given.strip().rpartition(":")
        if not re.fullmatch("[0-9]{1,12}", line):
            cli.misuse(f"{option} takes the number of a row, as messages give it, and {given!r} is none")
        if name and Path(name) not in map(Path, args.operands):
            cli.misuse(f"{option} {given}: {name} is not among the files")
        if not name and len(args.operands) > 1:
            cli.misuse(f"with several files, say which one: {option} FILE:{line}")
        found.append((name, int(line)))
    return found


def named(args: cli.Args, option: str) -> dict[str, str]:
    names: dict[str, str] = {}
    for given in map(str.strip, args.values(option)):
        name, key = match.groups() if (match := RENAMED.fullmatch(given)) else (given, given)
        if not name or names.setdefault(name, key) != key:
            cli.misuse(f"each {option} needs a name of its own, and {name!r} is not one")
    return names
