"""usage: ts-grade [OPTION]... RUN

Grade the estimates in RUN against a score card, and write RUN/scorecard.json. When an interval
straddles a threshold the grade is indeterminate, and says about how many items would settle it.

  -s, --score-card CARD  the card (default: the one that the plan pinned, or that was last used)
  -a, --audit FILE       an assessor's answers to the card's audit questions
  -p, --prior BUNDLE     the earlier bundle to compare with (default: the one that the plan pinned)
      --tier TIER        the access tier, for a directory without a lock
      --require LEVEL    exit 1 unless every indicator is shown to reach LEVEL
  -o, --out FILE         write the grades here, outside RUN, and nothing else; - is standard output
  -f, --format FORMAT    table (the default), markdown or junit
      --json             print the grades as JSON instead of a table

example: ts-grade run --prior last-month --require silver
"""

import gc
from pathlib import Path

from ts_core import cli


def grade(args: cli.Args) -> int:
    path, out = Path(args.operand("RUN directory")), args.value("--out")
    required = args.value("--require")
    form = args.format("table", "markdown", "junit")
    if out == "-" and form != "table":
        cli.misuse("--format and -o - both need standard output; give -o /dev/null")
    # Nothing here makes cycles, and the collector would walk every estimate looking for them.
    gc.disable()

    from ts_core import files
    from ts_core.problems import suggestion
    from ts_format import layout, reader
    from ts_format.records.estimates import Options
    from ts_grade import display
    from ts_grading import documents, evidence, grading, priors

    in_place = writes_in_place(path, out, [*args.values("--score-card"), *args.values("--audit")])
    opened = reader.open_run(path)
    late_options = evidence.stored_estimates(opened).options != Options()
    given_card = documents.gather(opened, args.value("--score-card"), args.value("--audit"), in_place)
    run = evidence.EstimatedRun(opened, pinned_only=given_card.preregistered)
    levels = given_card.card.value.levels
    if required is not None and required not in levels:
        cli.misuse(f"the card has no level {required!r}{suggestion(required, levels)}")
    prior = priors.for_grading(opened, args.value("--prior"), given_card.preregistered)
    scorecard = grading.grade_run(run, given_card, run.tier(args.value("--tier")), prior)

    if in_place:
        given_card.keep_in(path)
        files.write_json(path / layout.SCORECARD, scorecard)
    elif out and out != "-":
        files.write_json(Path(out), scorecard)
    if args.flag("--json") or out == "-":
        cli.print_json(scorecard)
    elif form != "table":
        from ts_grade import for_ci

        render = for_ci.in_junit if form == "junit" else for_ci.in_markdown
        print(render(scorecard, given_card.card.value, required, late_options), flush=True)
    else:
        print(display.render(scorecard, late_options), flush=True)
    short = [
        each.id for each in scorecard.indicators if required and grading.falls_short(each, levels, required)
    ]
    if short:
        cli.note(f"ts-grade: not shown to reach {required}: {', '.join(short)}")
    return 1 if short else 0


def writes_in_place(run: Path, out: str | None, given: list[str]) -> bool:
    """Whether the grades go into the run. Refuses any place where they would replace evidence."""
    from ts_format import layout, rundir

    own = run / layout.SCORECARD
    if out == "-":
        return False
    target = own if out is None else Path(out)
    if in_place := target.resolve() == own.resolve():
        rundir.refuse_sealed(run)
    rundir.refuse_inside_bundle(target)
    if target.resolve() in [Path(name).resolve() for name in given]:
        cli.misuse(f"the grades would replace {target}, which they are made from")
    if not in_place and target.resolve().is_relative_to(run.resolve()):
        cli.misuse(f"--out must be outside {run}, whose files are evidence")
    return in_place


def main() -> None:
    cli.run(__doc__, grade)
