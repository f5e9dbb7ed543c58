"""What the command line asks of a comparison."""

import math
from typing import Literal, NamedTuple

from ts_core import cli

CHANGES: tuple[Literal["lost", "gained"], ...] = ("lost", "gained")


class Question(NamedTuple):
    """No `metrics` means all. `directions` is true where higher is better."""

    metrics: set[str]
    directions: dict[str, bool]
    margins: dict[str, float]
    comparisons: int | None
    together: bool
    shared_only: bool
    listed: list[Literal["lost", "gained"]]


def parse(args: cli.Args) -> Question:
    higher, lower = args.values("--higher-is-better"), args.values("--lower-is-better")
    if both := set(higher) & set(lower):
        cli.misuse(f"{min(both)!r} cannot be better both higher and lower")
    if args.flag("--together") and args.flag("--comparisons"):
        cli.misuse("give --together or --comparisons, not both")
    if args.flag("--shared-only") and not args.values("--no-worse"):
        cli.misuse("--shared-only is for --no-worse; the differences shown use only shared items anyway")
    if unknown := set(args.values("--list")) - set(CHANGES):
        cli.misuse(f"--list takes lost or gained, not {min(unknown)!r}")
    margins: dict[str, float] = {}
    for name, margin in map(_margin, args.values("--no-worse")):
        if margins.setdefault(name, margin) != margin:
            cli.misuse(f"--no-worse gives {name!r} two margins")
    return Question(
        metrics=set(args.values("--metric")),
        directions=dict.fromkeys(higher, True) | dict.fromkeys(lower, False),
        margins=margins,
        comparisons=args.count("--comparisons"),
        together=args.flag("--together"),
        shared_only=args.flag("--shared-only"),
        listed=[each for each in CHANGES if each in args.values("--list")],
    )


def _margin(text: str) -> tuple[str, float]:
    if "=" not in text:
        return text, 0.0
    name, _, number = text.rpartition("=")
    try:
        margin = float(number)
    except ValueError:
        margin = math.nan
    if not 0 <= margin < math.inf:
        cli.misuse(f"--no-worse takes a margin of 0 or more, as in correct=0.02, not {text!r}")
    return name, margin
