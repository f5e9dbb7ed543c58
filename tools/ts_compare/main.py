"""usage: ts-compare [OPTION]... A B

Is B better than A? Print B minus A for every metric that they share, paired by item, with its 95%
interval and a verdict. A and B are each a run directory or its archive, a file of rows or - for standard
input, with :PACK_ID after it to choose a pack.

  -b, --by KEY                  break the figures down by this stratum key; several are also crossed
  -m, --metric NAME             compare only this metric
      --higher-is-better NAME   the direction of a metric whose pack declares none
      --lower-is-better NAME    likewise
      --no-worse NAME[=MARGIN]  exit 1 unless B is shown to be worse than A by at most MARGIN (default: 0;
                                a score that depends on load, such as latency, needs one)
      --shared-only             let --no-worse ignore the items of A that B lacks
      --together                widen the intervals so that all those shown hold together
      --comparisons M           widen them so that M comparisons hold together
  -c, --calibrate NAME          the outcome that the rows' confidence is a claim about
  -r, --range NAME=LO:HI        the range of a score; either end may be left out
      --pass-at K               add pass@K and pass^K for each outcome
      --classes LABEL           add macro-F1, balanced accuracy and kappa; --json or --metric gives each
                                class's precision, recall and F1
      --auroc SCORE=OUTCOME     add the area under the ROC curve; SCORE may be confidence
      --macro KEY               add averages over this stratum key, or over packs if KEY is pack
  -l, --list lost|gained        name the items whose value fell, or rose
  -f, --format FORMAT           table (the default), markdown or junit
      --json                    print one JSON object instead of a table

Options that name a metric or a key, and --pass-at, may be repeated.

example: ts-compare --higher-is-better correct --no-worse correct=0.02 last-week today
"""

import gc

from ts_core import cli


def compare(args: cli.Args) -> int:
    if len(args.operands) != 2:
        cli.misuse("name A and B: two run directories, packs or files of rows")
    form = args.format("table", "markdown", "junit")
    # Nothing here makes cycles, and the collector would walk every batch of rows looking for them.
    gc.disable()
    from ts_compare import question
    from ts_figures import options as choices

    options, asked = choices.parse(args), question.parse(args)

    from ts_compare import comparison, tables
    from ts_rows import operands

    a, b = operands.load(args.operands, options)
    result = comparison.build(a, b, options, asked)
    if args.flag("--json"):
        cli.print_json(result)
    else:
        render = tables.in_markdown if form == "markdown" else tables.render
        if form == "junit":
            from ts_compare import cases

            render = cases.in_junit
        print(render(result, a.sample.name, b.sample.name, {*asked.metrics, *asked.margins}))
    return 0 if all(gate.met for pair in result.pairs for gate in pair.gates) else 1


def main() -> None:
    cli.run(__doc__, compare)
