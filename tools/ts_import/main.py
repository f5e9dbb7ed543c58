"""usage: ts-import [OPTION]... FILE...

Turn the results of other tools into rows: logs of Inspect, lm-eval and promptfoo, and tables in CSV, JSON,
JSON Lines, xlsx or Parquet. FILE may be gzipped, a folder of logs, or - for standard input.

  -o, --out RUN                 write RUN/items.jsonl and RUN/sources.json instead of standard output

With -o only:
      --json                    print sources.json instead of a table
      --higher-is-better NAME   the direction of an outcome or score, where no log states it
      --lower-is-better NAME    likewise
  -r, --range NAME=LO:HI        the range of a score; either end may be left out
      --texts                   keep each row's prompt, reply and target

KEY is a column, or a key of a sample's metadata; a.b reaches inside a. NAME=KEY renames it.
      --id KEY                  what identifies an item (default: the log's id, or a column item_id or id)
      --stratum KEY             a stratum; may be repeated
      --cluster KEY             what items that are not independent share
      --score KEY               a column of numbers, or a log's value that is a score even if all 0 and 1;
                                may be repeated

For tables only:
      --outcome COLUMN          a column of pass and fail; may be repeated
      --label NAME=TRUE,GIVEN   the columns of the true class and of the answer, for ts-estimate --classes;
                                also makes the outcome NAME; may be repeated
      --optional NAME           in this outcome or score, an empty cell means "not asked", not "missing"
      --pack COLUMN             the model or system, if the file holds several
      --wide NAME               each --outcome or --score column is a system, and NAME is what they measure
      --replicate COLUMN        what tells attempts at one item apart
      --confidence COLUMN       a confidence from 0 to 1
      --cost COLUMN             a cost, such as tokens or seconds; may be repeated
      --prompt COLUMN           keep this column's text; implies --texts
      --reply COLUMN            likewise
      --target COLUMN           likewise
      --decimal MARK            point or comma, if the file does not show which 1,234 has
      --columns NAME,NAME...    the columns of a table that has no header
      --part NAME               the sheet of a workbook, or the list in a JSON object, if several fit
      --summary LINE            this row is a total or a note, so leave it out; may be repeated
      --item LINE               this row only looks like one, so keep it; may be repeated

examples: ts-import logs/bank.eval | ts-estimate -
          ts-import results.csv --outcome correct --stratum language -o run
          ts-import trials.json --id task_id --replicate trial --outcome reward -o run
          ts-import models.xlsx --wide correct --outcome small --outcome large -o run
"""

import gc
from pathlib import Path

from ts_core import cli

NEED_A_RUN = "--higher-is-better --lower-is-better --range --texts --prompt --reply --target"


def convert(args: cli.Args) -> int:
    if not args.operands:
        cli.misuse("name at least one FILE")
    run = args.value("--out")
    for option in NEED_A_RUN.split():
        if run is None and args.flag(option):
            cli.misuse(f"{option} needs -o RUN, since rows alone cannot carry it")

    from ts_import import declarations, formats, output
    from ts_import.collector import Collector
    from ts_import.keys import Keys

    # A batch of cells is thousands of short-lived lists, and each collection would walk every id seen so far.
    gc.set_threshold(100_000)
    keys, declared = Keys.from_command_line(args), declarations.from_command_line(args)
    if run is not None:
        output.refuse_unfit(Path(run))
    with Collector(keys, declared, hashed=run is not None) as collector:
        formats.read_all(args.operands, collector)
        collector.finish()
        for remark in output.remarks(collector):
            cli.note(f"ts-import: {remark}")
        if run is None:
            output.print_rows(collector)
            return 0
        sources = output.write_run(collector, Path(run))
    if args.flag("--json"):
        cli.print_json(sources)
    else:
        print(output.summary(collector))
    return 0


def main() -> None:
    cli.run(__doc__, convert)
