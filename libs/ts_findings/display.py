"""The result for people: the verdict, the level and the grades first, and then each finding."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

from ts_core import cli, table
from ts_findings import wording
from ts_format.records.findings import Finding, Findings

WIDTH = 100
SHOWN_OF_A_CODE = 5


def render(name: str, found: Findings, unmet_level: str | None) -> str:
    head = f"{name}: {wording.verdict(found, unmet_level)}"
    opening = [head, wording.level(found), *map(wording.limit, found.limits)]
    blocks = ["\n".join(map(wrapped, opening)), grades(found), "\n".join(map(wrapped, wording.facts(found)))]
    for heading, group in groupby(found.findings, wording.heading):
        blocks.append("\n".join([heading, *listed(list(group))]))
    return "\n\n".join(filter(None, blocks))


def grades(found: Findings) -> str:
    if not found.grades:
        return ""
    header = ["indicator", "grade", "value", "95% interval", "level"]
    rows = [[each.id, each.grade, each.value, each.interval, each.level] for each in found.grades]
    if found.verdict == "contradicted":
        header[1] = "claimed grade"
    if any(each.at_worst for each in found.grades):
        header.append("given the doubts")
        rows = [[*row, each.at_worst or ""] for row, each in zip(rows, found.grades, strict=True)]
    return table.render(header, rows, ("value",))


def listed(findings: list[Finding]) -> Iterator[str]:
    by_code: dict[str, list[Finding]] = {}
    for each in findings:
        by_code.setdefault(each.code, []).append(each)
    for code, alike in by_code.items():
        for each in alike[:SHOWN_OF_A_CODE]:
            place = f" See {each.place}" if each.place and each.place not in each.message else ""
            yield wrapped(f"[{code}] {each.message}{place}", "- ")
        if len(alike) > SHOWN_OF_A_CODE:
            yield wrapped(f"[{code}] {len(alike) - SHOWN_OF_A_CODE:,} more, which --json lists.", "- ")
        if alike[0].advice and not alike[0].allowed:
            yield wrapped(f"What to do: {alike[0].advice}", "  ")


def wrapped(text: str, first: str = "") -> str:
    return textwrap.fill(
        cli.printable_line(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
