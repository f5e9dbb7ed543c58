"""A ranking as text for people."""

from ts_core import cli, table
from ts_figures.ranking_wording import HOW_TO_READ, NUMBERS, columns, heading
from ts_format.records.ranking import Ranking


def render(ranking: Ranking) -> str:
    body = table.render(*_header_and_rows(ranking), NUMBERS)
    return cli.printable("\n".join([heading(ranking), body, HOW_TO_READ, *ranking.notes]))


def in_markdown(ranking: Ranking) -> str:
    body = table.markdown(*_header_and_rows(ranking), NUMBERS)
    notes = map(table.markdown_text, [HOW_TO_READ, *ranking.notes])
    return "\n\n".join([f"**{table.markdown_text(heading(ranking))}**", body, *notes])


def _header_and_rows(ranking: Ranking) -> tuple[list[str], list[tuple[str, ...]]]:
    shown = columns(ranking)
    return list(shown), list(zip(*shown.values(), strict=True))
