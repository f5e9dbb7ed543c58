"""The options that choose an analysis, which ts-estimate and ts-compare share."""

import math
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from ts_core import cli
from ts_core.problems import Problem, refuse_any, suggestion
from ts_format.records.estimates import Options
from ts_format.records.plan import Judged

if TYPE_CHECKING:
    from ts_rows.packs import Pack


def parse(args: cli.Args) -> Options:
    ranges: dict[str, tuple[float | None, float | None]] = {}
    for name, bounds in map(parse_range, args.values("--range")):
        if ranges.setdefault(name, bounds) != bounds:
            cli.misuse(f"--range gives {name!r} two ranges")
    pass_at = {cli.Args({"--pass-at": [k]}, []).count("--pass-at") or 0 for k in args.values("--pass-at")}
    return Options(
        by=sorted(set(args.values("--by"))),
        calibrate=args.value("--calibrate"),
        ranges=ranges,
        pass_at=sorted(pass_at),
        judged=[_judged(text) for text in sorted(set(args.values("--judged")))],
    )


def parse_range(text: str) -> tuple[str, tuple[float | None, float | None]]:
    name, _, ends = text.rpartition("=")
    try:
        bottom, top = (float(end) if end.strip() else None for end in ends.split(":"))
    except ValueError:
        bottom = top = None
    given = [end for end in (bottom, top) if end is not None]
    if not name or not given or not all(math.isfinite(end * end) for end in given):
        cli.misuse(f"--range takes NAME=LO:HI, such as rating=1:5 or latency_s=0:, not {text!r}")
    if len(given) == 2 and given[0] >= given[1]:
        cli.misuse(f"--range {text}: LO must be below HI")
    return name, (bottom, top)


def _judged(text: str) -> Judged:
    judge, _, human = text.partition("=")
    if not judge or not human or judge == human:
        cli.misuse(f"--judged takes two outcomes, as JUDGE=HUMAN, not {text!r}")
    return Judged(judge=judge, human=human)


def check(options: Options, packs: Collection["Pack"]) -> None:
    """Refuse an option that no pack can use, or that would override what a lock pins."""
    refuse_any(Problem("bad_option", message) for message in _faults(options, packs))


def _faults(options: Options, packs: Collection["Pack"]) -> Iterator[str]:
    keys = {key for pack in packs for key in pack.keys}
    scores = {name for pack in packs for name in pack.scores}
    outcomes = {name for pack in packs for name in pack.outcomes}
    named = [
        *(("--by", "stratum key", key, keys) for key in options.by),
        *(("--range", "score", name, scores) for name in options.ranges),
        *(
            ("--judged", "outcome", name, outcomes)
            for pair in options.judged
            for name in (pair.judge, pair.human)
        ),
    ]
    if options.calibrate is not None:
        named.append(("--calibrate", "outcome", options.calibrate, outcomes))
    for option, what, name, known in named:
        if name not in known:
            yield f"{option}: no row has the {what} {name!r}{suggestion(name, known)}"
    for k in options.pass_at:
        if not any(k in pack.pass_at and pack.outcomes for pack in packs):
            yield f"--pass-at {k}: no pack has an outcome and {k} replicates"
    if options.calibrate in outcomes:
        yield from _calibration_faults(
            options, [pack for pack in packs if options.calibrate in pack.outcomes]
        )
    for pair in options.judged:
        chosen = [
            each.human for pack in packs for each in pack.corrected.values() if each.judge == pair.judge
        ]
        if other := next((human for human in chosen if human != pair.human), None):
            yield f"--judged: {pair.judge!r} is already corrected by {other!r}"
        elif pair.judge in outcomes and not chosen:
            yield f"--judged needs one row for each item, and {pair.judge!r} has replicates"


def _calibration_faults(options: Options, packs: list["Pack"]) -> Iterator[str]:
    if pinned := next((pack for pack in packs if pack.calibrates != options.calibrate), None):
        yield f"--calibrate cannot override the lock, where pack {pinned.id} calibrates {pinned.calibrates!r}"
    elif not any(pack.calibrated for pack in packs):
        yield "--calibrate: no row states a confidence"
