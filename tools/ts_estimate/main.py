"""usage: ts-estimate [OPTION]... RUN|ITEMS|-

Compute every figure with its 95% interval, and print a table. For a run directory, also write
RUN/estimates.json. RUN may be a .zip or .tar.gz of a bundle, with --out. ITEMS is a JSON Lines
file of rows, or - for standard input.

  -b, --by KEY               break the figures down by this stratum key; several are also crossed
  -c, --calibrate NAME       the outcome that the rows' confidence is a claim about
  -r, --range NAME=LO:HI     the range of a score; either end may be left out
      --pass-at K            add pass@K and pass^K for each outcome
      --judged JUDGE=HUMAN   add the rate of the outcome JUDGE, corrected by the labels in HUMAN
      --classes LABEL        add macro-F1, balanced accuracy and kappa; each class's precision, recall
                             and F1, and the confusion table, are in the JSON
      --auroc SCORE=OUTCOME  add the area under the ROC curve; SCORE may be confidence
      --macro KEY            add averages in which each value of this stratum key counts the same; the
                             KEY pack averages packs
      --quantile SCORE=Q     add a quantile of a score's rows, such as latency_s=0.95
      --gap KEY              add the largest gap and the smallest ratio between this key's strata
  -o, --out FILE             write the estimates here instead; - prints them
      --json                 print the estimates instead of a table

Options add to what a frozen plan pins, and never override it. All but --calibrate, --out and --json
may be repeated.

example: ts-estimate --by language --range rating=1:5 items.jsonl
"""

import gc
import sys
from pathlib import Path

from ts_core import cli


def estimate(args: cli.Args) -> int:
    source = args.operand("run directory or file of rows")
    # Nothing here makes cycles, and the collector would walk every batch of rows looking for them.
    gc.disable()
    from ts_core import files
    from ts_figures import options as choices

    options = choices.parse(args)
    target = _target(source, args.value("--out"))

    from ts_estimate import tables
    from ts_figures import outline
    from ts_figures.estimates import build
    from ts_rows import samples

    sample = samples.load(source, options)
    choices.check(options, [outline.from_rows(pack) for pack in sample.packs.values()])
    estimates = build(sample, options)
    as_json = args.flag("--json") or args.value("--out") == "-"
    encoded = files.pretty_json(estimates) if target or as_json else b""
    if target:
        files.write(target, encoded)
    if as_json:
        sys.stdout.buffer.write(encoded)
    else:
        print(tables.render(estimates))
    return 0


def _target(source: str, out: str | None) -> Path | None:
    """The file to write, if any. It may be neither in a bundle nor a piece of the evidence."""
    from ts_core.problems import Problem, Refusal
    from ts_format import documents, layout, reader, rundir

    run = Path(source)
    if out is None and source != "-" and reader.is_run(run) and run.exists():
        if rundir.is_sealed(run):
            message = "is sealed, and nothing may be written into a bundle; use --out FILE, or --out -"
            raise Refusal(Problem("sealed", message, source))
        return run / layout.ESTIMATES
    if out is None or out == "-":
        return None
    target = Path(out)
    rundir.refuse_inside_bundle(target)
    inside = target.is_file() and target.resolve().is_relative_to(run.resolve())
    if inside and (documents.format_of(target.read_bytes()) or ("",))[0] != "estimates":
        raise Refusal(Problem("would_overwrite", "is part of the input; write elsewhere", out))
    return target


def main() -> None:
    cli.run(__doc__, estimate)
