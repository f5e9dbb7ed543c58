"""A ranking in words and digits, the same in the terminal, in Markdown and in the report."""

from collections.abc import Sequence

from ts_figures import wording
from ts_format.records.ranking import Note, NoteCode, Ranked, Ranking

WORDS: dict[NoteCode, str] = {
    "not_ranked": "Not ranked, for want of {metric}: {names}.",
    "not_due": "Items that were never due for {names} count for nobody. The intervals allow for a stop.",
    "lacks_items": "Items that only others have count as missing for {names}.",
    "different_data": "The packs pinned different data, so items with the same id may differ.",
    "missing_without_range": "No range bounds the missing values of {names}, so any rank is possible there.",
    "depends_on_load": "The load at the time moves {metric}, so no system is said to beat another.",
    "no_direction": "No pack says which way {metric} is better: see --higher-is-better, --lower-is-better.",
}
HOW_TO_READ = (
    "The ranks hold together at 95%. They compare item by item, which is tighter than the intervals."
)
NAMED_AT_MOST = 10
NUMBERS = ("estimate", "n", "missing", "$ per 1,000", "p95 latency")


def in_words(notes: Sequence[Note], metric: str) -> list[str]:
    return [WORDS[note.code].format(metric=metric, names=_some(note.names)) for note in notes]


def _some(names: Sequence[str]) -> str:
    more = len(names) - NAMED_AT_MOST
    return ", ".join(names[:NAMED_AT_MOST]) + (f" and {more:,} more" if more > 0 else "")


def heading(ranking: Ranking) -> str:
    first = "lowest" if ranking.higher_is_better is False else "highest"
    return f"{wording.count(len(ranking.systems), 'system')} by {ranking.metric}, {first} first"


def ranks(system: Ranked) -> str:
    best, worst = system.best_rank, system.worst_rank
    return str(best) if best == worst else f"{best} to {worst}"


def columns(ranking: Ranking) -> dict[str, list[str]]:
    """By heading. One that would say nothing is left out; NUMBERS names those that align to the right."""
    systems = ranking.systems
    shown = [wording.with_interval(ranking.kind, each.point, each.low, each.high) for each in systems]
    best = "may be highest" if ranking.higher_is_better is None else "may be best"
    table = {
        "rank": list(map(ranks, systems)),
        "pack": [each.name for each in systems],
        "system": [_system(each) for each in systems],
        "estimate": [point for point, _ in shown],
        "95% interval": [interval for _, interval in shown],
        "n": [str(each.n) for each in systems],
        "missing": [str(each.missing or "") for each in systems],
        best: ["yes" if each.may_be_best else "no" for each in systems],
        "$ per 1,000": ["" if each.usd is None else _dollars(1000 * each.usd) for each in systems],
        "p95 latency": [_seconds(each.latency_p95_s.point) if each.latency_p95_s else "" for each in systems],
    }
    return {heading: cells for heading, cells in table.items() if any(cells)}


def _system(each: Ranked) -> str:
    """Without repeating the pack's name."""
    names = [name for name in dict.fromkeys([each.system, each.model]) if name]
    return f"{names[0]} ({names[1]})" if len(names) == 2 and names[0] != each.name else "".join(names[-1:])


def _dollars(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 0.1 or not amount else f"{amount:.2g}"


def _seconds(latency: float) -> str:
    return f"{latency:,.2f} s" if latency >= 0.1 else f"{latency:.2g} s"
