"""usage: ts-rank [OPTION]... SOURCE...

Which system is best? Put every pack of the sources in order of one metric, with the ranks that each could
have and who may be best. A SOURCE is a run directory or its archive, a file of rows or - for standard
input, with :PACK_ID after it to choose a pack.

  -m, --metric NAME          rank by this (default: correct or pass, or else the only outcome or score)
      --higher-is-better     the metric's direction, where no pack declares one
      --lower-is-better      likewise
  -c, --calibrate NAME       the outcome that the rows' confidence is a claim about
  -r, --range NAME=LO:HI     the range of a score; either end may be left out
      --pass-at K            let --metric name pass@K(NAME) or pass^K(NAME)
      --classes LABEL        let --metric name a class figure, such as macro_f1(LABEL)
      --auroc SCORE=OUTCOME  let --metric name auroc(SCORE)
      --macro KEY            rank by the metric's average over this stratum key; if KEY is pack, rank
                             systems by the average of their packs
  -f, --format FORMAT        table (the default) or markdown
      --json                 print one JSON object, which also has every pair's difference

example: ts-rank --metric correct run
"""

import gc

from ts_core import cli


def rank(args: cli.Args) -> int:
    if not args.operands:
        cli.misuse("name the runs or files of rows to rank")
    form = args.format("table", "markdown")
    higher, lower = args.flag("--higher-is-better"), args.flag("--lower-is-better")
    if higher and lower:
        cli.misuse("a metric cannot be better both higher and lower")
    # Nothing here makes cycles, and the collector would walk every batch of rows looking for them.
    gc.disable()
    from ts_figures import options as choices

    options = choices.parse(args)

    from ts_figures import ranking
    from ts_rank import selection, tables

    entries, metric = selection.entries_and_metric(args.operands, options, args.value("--metric"))
    result = ranking.rank(entries, metric, higher if higher or lower else None)
    if args.flag("--json"):
        cli.print_json(result)
    else:
        print(tables.in_markdown(result) if form == "markdown" else tables.render(result))
    return 0


def main() -> None:
    cli.run(__doc__, rank)
