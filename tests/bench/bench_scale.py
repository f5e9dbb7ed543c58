"""One spreadsheet through every stage after it, at three sizes, to show how time and memory grow."""

import random
from contextlib import chdir
from pathlib import Path

from bench.harness import Line, in_full, removing, timed
from support.commands import write

CARD = """\
score_card_name: scale
levels: [good]
indicators:
  - id: worst
    metric: {source: worst_stratum, name: correct, keys: [topic]}
    assessment: [{level: good, condition: greater_equal_ci_lower, threshold: 0.7}]
"""


def write_sheet(rows):
    draw = random.Random(rows).random
    with open("sheet.csv", "w") as sheet:
        sheet.write("id,topic,correct\n")
        sheet.writelines(f"q{n},topic{n % 10},{'yes' if draw() < 0.8 else 'no'}\n" for n in range(rows))


def stages(rows):
    def unseal():
        Path("run/MANIFEST.json").unlink(missing_ok=True)

    write_sheet(rows)
    for command, before in (
        ("ts-import sheet.csv --outcome correct --stratum topic -o run", removing("run")),
        ("ts-estimate run --by topic", None),
        ("ts-grade run -s card.yaml", None),
        ("ts-bundle run", unseal),
        ("ts-verify run", None),
        ("ts-recompute run", None),
        ("ts-report run", None),
    ):
        words = command.split()
        yield Line(f"{words[0]}, a sheet of {rows:,} rows", timed(words, before=before))


def measure(work):
    with chdir(work):
        write("card.yaml", CARD)
        for rows in (400, 100_000, *in_full(10_000_000)):
            yield from stages(rows)
