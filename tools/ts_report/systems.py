"""Which system is best: a leaderboard of the packs that answered the same items."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ts_core.problems import Refusal
from ts_figures import ranking_wording, wording
from ts_format.records.ranking import Ranking
from ts_report import plots, value_for_money
from ts_report.evidence import Evidence
from ts_report.markup import Content, cut_short, folded, label, note, sentence, some, table, tag

if TYPE_CHECKING:
    from ts_rows.packs import Pack

MAX_CONTESTS = 20
MAX_PAIRS = 2500
"""In figures, in all the rankings together."""


class Contest(NamedTuple):
    """Packs that answered the same items. With no `ranking`, `obstacle` says why."""

    packs: "dict[str, Pack]"
    ranking: Ranking | None
    obstacle: str = ""


def contests(evidence: Evidence) -> list[Contest]:
    with_rows = {pack.pack_id for pack in evidence.estimates.packs if pack.rows}
    if len(with_rows) < 2:
        return []
    from ts_figures import ranking
    from ts_figures.differences import comparable
    from ts_rows import samples

    sample = samples.of_run(evidence.run, evidence.estimates.options)
    own = [sample.pack(name) for name in evidence.packs if name in with_rows]
    # An average over packs is the overall result, so it comes first.
    pooled = dict.fromkeys(
        each.pack_id for each in evidence.estimates.estimates if each.pack_id not in sample.packs
    )
    found = []
    for packs in [*[list(map(sample.pack, pooled))] * (len(pooled) > 1), *_alike(own)]:
        offered = [comparable(pack) for pack in packs]
        packs_with = Counter(name for each in offered for name in each)
        shared = {name: figure for each in offered for name, figure in each.items() if packs_with[name] > 1}
        ids = {pack.id: pack for pack in packs}
        graded = [name for pack_id, name in evidence.graded() if pack_id in ids and name in shared]
        usual = ranking.usual_metrics(shared) or sorted(
            shared, key=lambda name: not shared[name].higher_is_better
        )
        if not (metric := next(iter([name for name in graded if name in usual] or usual or graded), None)):
            continue
        try:
            found.append(Contest(ids, ranking.rank(ranking.entries_of([(sample, p) for p in packs]), metric)))
        except Refusal as refusal:
            found.append(Contest(ids, None, str(refusal)))
    return found


def _alike(packs: "list[Pack]") -> "list[list[Pack]]":
    """A pack joins the first that pinned the same data and shares an item with it."""
    groups: list[list[Pack]] = []
    by_data: dict[object, dict[str, list[Pack]]] = defaultdict(dict)
    for pack in packs:
        group_of = by_data[pack.locked and (pack.locked.data or pack.pinned_data)]
        if group := next(filter(None, map(group_of.get, pack.columns.ids)), None):
            group.append(pack)
        else:
            groups.append([pack])
            group_of |= dict.fromkeys(pack.columns.ids, groups[-1])
    return [group for group in groups if len(group) > 1]


def winner(ranking: Ranking) -> Content:
    best = [each.name for each in ranking.systems if each.may_be_best]
    first, word = ranking.systems[0], "highest" if ranking.higher_is_better is None else "best"
    value = wording.value(ranking.kind, first.point)
    if first.point is None:
        return f"None has a value for “{ranking.metric}”."
    if len(best) == 1:
        return [
            tag("strong", label(best[0], 60)),
            f" is clearly the {word} on “{ranking.metric}”",
            f", at {value}." if best[0] == first.name else ".",
        ]
    if len(level := [each.name for each in ranking.systems if each.point == first.point]) > 1:
        rest = [name for name in best if name not in level]
        also = f", and {some(rest)} could be the {word} too" * bool(rest)
        return f"No clear winner. {some(level)} are level on “{ranking.metric}” at {value}{also}."
    others = some([name for name in best if name != first.name])
    return [
        "No clear winner. ",
        tag("strong", label(first.name, 60)),
        f" leads on “{ranking.metric}” at {value}, but {others} could be the {word}.",
    ]


def section(found: Sequence[Contest]) -> Content:
    """The first ranking stands open, and those of other data sets are folded."""
    shown: list[Content] = []
    for each in found[:MAX_CONTESTS]:
        if not each.ranking:
            shown.append(note(sentence(f"there is no ranking of {some(list(each.packs))}: {each.obstacle}")))
            continue
        body = _contest(each.ranking, each.packs, MAX_PAIRS // len(found[:MAX_CONTESTS]))
        data = next(
            (pack.locked.data.name for pack in each.packs.values() if pack.locked and pack.locked.data), ""
        )
        title = [f"On {label(data)} " if data else "On other items ", tag("small", winner(each.ranking))]
        shown.append(folded(title, body) if shown else [tag("p.lead", winner(each.ranking)), body])
    return [shown, cut_short(len(found), MAX_CONTESTS, "rankings", "ts-rank gives")]


def _contest(ranking: Ranking, packs: "dict[str, Pack]", most_pairs: int) -> Content:
    from ts_report import pairs

    # The terminal's note on the direction names options that the report does not have.
    notes = [each for each in ranking.caveats if each.code != "no_direction"]
    return [
        _leaderboard(ranking),
        note(
            f"{ranking_wording.heading(ranking)}. A rank such as “1 to 2” is a tie: these items cannot tell "
            "those places apart. ",
            "Systems are compared item by item, so two can differ clearly even where their bars overlap. ",
            "Ruling one out as the best takes less evidence than fixing every rank. "
            * any(each.best_rank == 1 and not each.may_be_best for each in ranking.systems),
            "Nothing says whether higher is better. " * (ranking.higher_is_better is None),
            " ".join(ranking_wording.in_words(notes, ranking.metric)),
        ),
        value_for_money.section(ranking),
        pairs.every_pair(ranking, most_pairs),
        pairs.leaders(ranking, packs),
    ]


def _leaderboard(ranking: Ranking) -> Content:
    figures = [(each.point, each.low, each.high) for each in ranking.systems]
    axis = plots.axis_around(
        (end for each in figures for end in each), percent=ranking.kind == "rate", steps=4
    )
    columns, none = ranking_wording.columns(ranking), [""] * len(figures)
    sole = sum(each.may_be_best for each in ranking.systems) == 1
    word = "highest" if ranking.higher_is_better is None else "best"
    rows = [
        [
            [
                label(each.name),
                tag("span.tag.met", word if sole else f"may be {word}") if each.may_be_best else None,
                tag("small", label(system))
                if (system := columns.get("system", none)[at]) != each.name
                else None,
            ],
            *(columns.get(name, none)[at] for name in ("rank", "estimate", "95% interval")),
            plots.strip(axis, figures[at], tone="met" if each.may_be_best else ""),
            f"{each.n:,}",
            *(columns.get(name, none)[at] for name in ("missing", "p95 latency")),
        ]
        for at, each in enumerate(ranking.systems)
    ]
    header = ["System", "Rank", "Value", "95% interval", "", "Items", "Missing", "p95 latency"]
    return table(header, rows, {*header[1:]} - {""}, plots.scale(axis))
