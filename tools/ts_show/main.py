"""usage: ts-show [OPTION]... RUN [ITEM]...

What was asked, what was answered, and how it was marked. With an ITEM's id, print its conversation and
verdicts; without, list the rows. RUN is a folder, also while it is being run, or the archive of a bundle.

      --failed           only rows with a failed outcome, an error or a missing value
  -w, --where KEY=VALUE  only rows with this value. KEY is pack, replicate, cluster, a stratum key, or an
                         outcome or score. Repeat it: every KEY must have one of its VALUEs
  -n, --sample N         only N of those rows, drawn at random
      --seed N           the seed of that draw (default: 0)
      --full             print each listed row's conversation and verdicts
      --no-texts         leave out prompts, replies and verdicts, which is much quicker
  -f, --format FORMAT    text (the default), jsonl for pandas, or csv for a spreadsheet

example: ts-show run --failed --where language=Pidgin --sample 20
"""

import gc
import re

from ts_core import cli


def show(args: cli.Args) -> int:
    if not args.operands:
        cli.misuse("name a RUN")
    form, size, seed = args.format("text", "jsonl", "csv"), args.count("--sample"), args.value("--seed", "0")
    if not re.fullmatch(r"-?[0-9]{1,100}", seed) or (args.flag("--seed") and not size):
        cli.misuse("--seed takes a whole number, and is for --sample")
    # Nothing here makes cycles, and the collector would walk every batch of rows looking for them.
    gc.disable()
    from ts_format import reader
    from ts_show import filters, tables, text

    path, *items = args.operands
    conditions = filters.conditions(args.values("--where"))
    row_filter = filters.RowFilter(reader.open_run(path), items, conditions, args.flag("--failed"))
    batches = filters.sample(row_filter.batches(), size, int(seed)) if size else row_filter.batches()
    entries = filters.entries(row_filter, batches, with_texts=not args.flag("--no-texts"))
    if form == "text":
        (text.in_full if items or args.flag("--full") else text.listing)(entries)
    else:
        (tables.jsonl if form == "jsonl" else tables.csv)(entries)
    for remark in row_filter.remarks(size):
        cli.note(f"ts-show: {remark}")
    return 0 if row_filter.matched else 1


def main() -> None:
    cli.run(__doc__, show)
