"""Which differences are asked for, and what they show."""

import re
from collections.abc import Iterator

from msgspec.structs import asdict

from ts_compare import notes, sides
from ts_compare.question import Question
from ts_compare.sides import Side
from ts_core import cli
from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_format.records.comparison import Compared, Comparison, Gate, PackPair
from ts_format.records.estimates import Options
from ts_rows import cells, choices, differences
from ts_rows.packs import Pack
from ts_stats.grading import with_unplaced

ATTEMPTS = re.compile(r"pass[@^]\d+\((.+)\)")


def build(a: Side, b: Side, options: Options, asked: Question) -> Comparison:
    pairs = sides.pairs(a, b)
    choices.check(options, [pack for pair in pairs for pack in pair])
    refuse_any(Problem("bad_option", message) for message in _unanswerable(pairs, options, asked))
    _refuse_ungated(a, pairs, asked)
    cells.refuse_too_many(sum(_most_figures(*pair, asked) for pair in pairs), b.sample.name)
    m = _statements(pairs, asked)
    compared = [_compare(*pair, asked, m) for pair in pairs]
    if not any(pair.differences for pair in compared):
        raise Refusal(Problem("nothing_shared", "A and B share no outcome and no score"))
    return Comparison(
        inputs_a=a.sample.inputs,
        inputs_b=b.sample.inputs,
        options=options,
        m=m,
        pairs=compared,
        notes=list(notes.on_the_whole(a, b, compared, m)),
    )


def _unanswerable(pairs: list[tuple[Pack, Pack]], options: Options, asked: Question) -> Iterator[str]:
    shared = {name for pair in pairs for name in differences.shared_metrics(*pair)}
    for name in sorted({*asked.metrics, *asked.directions, *asked.margins} - shared):
        yield f"A and B do not share a metric {name!r}{suggestion(name, shared)}"
    for key in options.by:
        if not any(key in a.keys & b.keys for a, b in pairs):
            yield f"--by: only one side has the stratum key {key!r}"


def _refuse_ungated(a: Side, pairs: list[tuple[Pack, Pack]], asked: Question) -> None:
    """Dropping a pack must not be a way through the gate."""
    for pack_id in sorted(a.packs.keys() - {pack.id for pack, _ in pairs}):
        if asked.margins.keys() & a.packs[pack_id].recipes:
            message = f"--no-worse: B has no pack {pack_id}; to gate on one pack, name it in A as RUN:PACK_ID"
            raise Refusal(Problem("which_packs", message))


def _names(a: Pack, b: Pack, asked: Question) -> list[str]:
    shared = differences.shared_metrics(a, b)
    return [name for name in shared if not asked.metrics or name in asked.metrics or name in asked.margins]


def _most_figures(a: Pack, b: Pack, asked: Question) -> int:
    sizes = (
        max(len(pack.cells(keys).values) for pack in (a, b)) for keys in differences.shared_key_sets(a, b)
    )
    return len(_names(a, b, asked)) * sum(sizes)


def _statements(pairs: list[tuple[Pack, Pack]], asked: Question) -> int:
    """How many intervals must hold together. An option may raise the number that a plan fixed."""
    pinned = max(pack.analysis.comparisons or 1 for pair in pairs for pack in pair)
    if asked.together:
        shown = sum(1 for a, b in pairs for _ in differences.contrasts(a, b, _names(a, b, asked)))
        return max(shown, pinned)
    if asked.comparisons and asked.comparisons < pinned:
        cli.misuse(f"--comparisons cannot be below the {pinned} that the plan fixed")
    return asked.comparisons or pinned


def _compare(a: Pack, b: Pack, asked: Question, m: int) -> PackPair:
    directions = {name: _direction(a, b, name, asked) for name in _names(a, b, asked)}
    compared = []
    for contrast, cell in differences.contrasts(a, b, directions):
        difference, direction = contrast.at(cell, m), directions[contrast.name]
        verdict = differences.verdict(difference, direction)
        compared.append(Compared(**asdict(difference), higher_is_better=direction, verdict=verdict))
    overall = {each.metric: each for each in compared if not each.stratum}
    # A metric that one side of this pair lacks is not shown to be no worse.
    gates = [
        _gate(a, b, overall[name], asked) if name in overall else Gate(metric=name, margin=margin, met=False)
        for name, margin in sorted(asked.margins.items())
        if name in a.recipes or name in b.recipes
    ]
    return PackPair(
        a=a.id,
        b=b.id,
        same_data=differences.same_data(a, b),
        differences=compared,
        gates=gates,
        notes=list(notes.on_a_pair(a, b, compared)),
    )


def _direction(a: Pack, b: Pack, name: str, asked: Question) -> bool | None:
    attempts = ATTEMPTS.fullmatch(name)
    given = asked.directions.get(name, asked.directions.get(attempts[1]) if attempts else None)
    claims = {a.direction(name), b.direction(name), given} - {None}
    if len(claims) > 1:
        who = "an option cannot override it" if given is not None else "the two packs disagree"
        raise Refusal(Problem("direction_conflict", f"the direction of {name!r} is declared, and {who}"))
    return claims.pop() if claims else None


def _gate(a: Pack, b: Pack, overall: Compared, asked: Question) -> Gate:
    name, margin = overall.metric, asked.margins[overall.metric]
    if overall.higher_is_better is None:
        cli.misuse(
            f"--no-worse needs the direction of {name!r}: give --higher-is-better or --lower-is-better"
        )
    if overall.kind == "rate" and margin >= 1:
        cli.misuse(f"{name!r} is a rate, so any margin of 1 or more is met; did you mean {margin / 100:g}?")
    dropped = 0 if asked.shared_only else differences.dropped(overall)
    low, high = with_unplaced(
        differences.with_missing(overall), differences.whole_range(a, b, name), overall.n, dropped
    )
    met = (low if overall.higher_is_better else -high) >= -margin
    return Gate(metric=name, margin=margin, met=met, dropped=dropped)
