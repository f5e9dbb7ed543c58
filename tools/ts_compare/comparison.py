"""Which differences are asked for, and what they show."""

from collections.abc import Iterator

from msgspec.structs import asdict

from ts_compare import notes, sides
from ts_compare.question import Question
from ts_core import cli
from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_figures import differences, outline
from ts_figures import options as choices
from ts_figures.differences import Pair
from ts_figures.estimates import figures_of
from ts_format.pools import PACK_KEY
from ts_format.records.comparison import Compared, Comparison, NoWorse, PackPair
from ts_format.records.estimates import Options
from ts_rows import cells
from ts_rows.operands import Side
from ts_stats.arithmetic import with_unknown_items


def build(a: Side, b: Side, options: Options, asked: Question) -> Comparison:
    pairs = [Pair(*packs) for packs in sides.pairs(a, b)]
    choices.check(options, [outline.from_rows(pack) for pair in pairs for pack in pair.packs])
    refuse_any(Problem("bad_option", message) for message in _unanswerable(pairs, options, asked))
    _refuse_ungated(a, pairs, asked)
    cells.refuse_too_many(sum(_most_figures(pair, asked) for pair in pairs), b.sample.name)
    m = _statements(pairs, asked)
    compared = [_compare(pair, asked, m) for pair in pairs]
    if not any(pair.differences for pair in compared):
        raise Refusal(Problem("nothing_shared", "A and B share no outcome and no score"))
    if asked.listed:
        from ts_compare import listing

        compared = [
            listing.added(*each, asked, (a.sample, b.sample)) for each in zip(compared, pairs, strict=True)
        ]
    caveats = list(notes.on_the_whole(a, b, compared, m))
    return Comparison(
        inputs_a=a.sample.inputs,
        inputs_b=b.sample.inputs,
        options=options,
        m=m,
        pairs=compared,
        caveats=caveats,
        notes=notes.in_words(caveats),
    )


def _unanswerable(pairs: list[Pair], options: Options, asked: Question) -> Iterator[str]:
    shared = {name for pair in pairs for name in pair.shared}
    for name in sorted({*asked.metrics, *asked.directions, *asked.margins} - shared):
        yield f"A and B do not share a metric {name!r}{suggestion(name, shared)}"
    if PACK_KEY in options.macro and not any(pair.a.parts and pair.shared for pair in pairs):
        yield f"--macro {PACK_KEY}: each side needs two packs of one system, with a metric that they share"
    for key in options.by:
        if not any(key in pair.a.keys & pair.b.keys for pair in pairs):
            yield f"--by: only one side has the stratum key {key!r}"


def _refuse_ungated(a: Side, pairs: list[Pair], asked: Question) -> None:
    """Dropping a pack must not be a way through the gate."""
    for pack_id in sorted(a.packs.keys() - {pair.a.id for pair in pairs}):
        if any(figure.name in asked.margins for figure in figures_of([a.packs[pack_id]])):
            message = f"--no-worse: B has no pack {pack_id}; to gate on one pack, name it in A as RUN:PACK_ID"
            raise Refusal(Problem("which_packs", message))


def _names(pair: Pair, asked: Question) -> list[str]:
    return [
        name for name in pair.shared if not asked.metrics or name in asked.metrics or name in asked.margins
    ]


def _most_figures(pair: Pair, asked: Question) -> int:
    sizes = (max(len(pack.cells(keys).values) for pack in pair.packs) for keys in pair.key_sets())
    return len(_names(pair, asked)) * sum(sizes)


def _statements(pairs: list[Pair], asked: Question) -> int:
    """How many intervals must hold together. An option may raise the number that a plan fixed."""
    pinned = max(pack.analysis.comparisons or 1 for pair in pairs for pack in pair.packs)
    if asked.together:
        shown = sum(1 for pair in pairs for _ in pair.cells(_names(pair, asked)))
        return max(shown, pinned)
    if asked.comparisons and asked.comparisons < pinned:
        cli.misuse(f"--comparisons cannot be below the {pinned} that the plan fixed")
    return asked.comparisons or pinned


def _compare(pair: Pair, asked: Question, m: int) -> PackPair:
    directions = {name: _direction(pair, name, asked) for name in _names(pair, asked)}
    compared = []
    for difference in pair.differences(directions, m):
        direction = directions[difference.metric]
        verdict = differences.verdict(difference, direction)
        compared.append(Compared(**asdict(difference), higher_is_better=direction, verdict=verdict))
    overall = {each.metric: each for each in compared if not each.stratum}
    # A metric that one side of this pair lacks is not shown to be no worse.
    gates = [
        _gate(pair, overall[name], asked)
        if name in overall
        else NoWorse(metric=name, margin=margin, met=False)
        for name, margin in sorted(asked.margins.items())
        if any(name in side for side in pair.sides)
    ]
    caveats = list(notes.on_a_pair(pair, compared))
    return PackPair(
        a=pair.a.id,
        b=pair.b.id,
        same_data=pair.same_data,
        differences=compared,
        gates=gates,
        caveats=caveats,
        notes=notes.in_words(caveats),
    )


def _direction(pair: Pair, name: str, asked: Question) -> bool | None:
    figure = pair.figure(name)
    given = asked.directions.get(name, asked.directions.get(figure.of) if figure.follows_direction else None)
    claims = {*pair.directions(name), given} - {None}
    if len(claims) > 1:
        who = "an option cannot override it" if given is not None else "the two packs disagree"
        raise Refusal(Problem("direction_conflict", f"the direction of {name!r} is declared, and {who}"))
    return claims.pop() if claims else None


def _gate(pair: Pair, overall: Compared, asked: Question) -> NoWorse:
    name, margin = overall.metric, asked.margins[overall.metric]
    if overall.higher_is_better is None:
        cli.misuse(
            f"--no-worse needs the direction of {name!r}: give --higher-is-better or --lower-is-better"
        )
    if overall.kind == "rate" and margin >= 1:
        cli.misuse(f"{name!r} is a rate, so any margin of 1 or more is met; did you mean {margin / 100:g}?")
    if overall.depends_on_load and not margin:
        cli.misuse(
            f"{name!r} depends on the load at the time, so two runs of one system differ; "
            f"say how much worse is acceptable, as in --no-worse {name}=0.1"
        )
    dropped = 0 if asked.shared_only else differences.dropped(overall)
    low, high = with_unknown_items(
        differences.with_missing(overall), pair.figure(name).difference_range, overall.n, dropped
    )
    if dropped and not pair.figure(name).is_mean:
        _, (low, high) = pair.with_dropped(overall)
    met = (low if overall.higher_is_better else -high) >= -margin
    return NoWorse(metric=name, margin=margin, met=met, dropped=dropped)
