"""usage: ts-label RUN --sheet FILE
       ts-label [OPTION]... RUN FILE

Check a model judge against people. With --sheet, write the items that the plan draws, and that have no
label yet, to a new .xlsx or .csv file: the question and the reply, without the judge's verdict. Without it,
take the labels in FILE into RUN/labels.json, and then run ts-estimate. A blank is a missing label, which a
later sheet may fill. A label that was taken is never changed.

      --sheet FILE  write the sheet here
      --part NAME   the sheet of a workbook to take, if several fit
      --json        print the counts as JSON

example: ts-label run --sheet to-label.xlsx; ts-label run to-label.xlsx
"""

from pathlib import Path

from ts_core import cli


def label(args: cli.Args) -> int:
    blank = args.value("--sheet")
    if len(args.operands) != (2 if blank is None else 1):
        cli.misuse("give RUN --sheet FILE to write a sheet, or RUN FILE to take one back")
    if blank is not None and Path(blank).suffix.lower() not in (".csv", ".xlsx"):
        cli.misuse(f"--sheet takes a name that ends in .xlsx or .csv, not {blank!r}")

    from ts_label import tasks

    path = Path(args.operands[0])
    if blank is None:
        from ts_label import filled_sheet

        counts = filled_sheet.take(path, args.operands[1], args.value("--part"))
        done = f"{path}: took {counts.new:,} new"
    else:
        from ts_label import sheet

        work = tasks.of(path)
        counts = sheet.write(work, Path(blank))
        done = f"{blank}: {counts.new:,} to give, as pass or fail"
    if args.flag("--json"):
        cli.print_json(counts)
    else:
        print(cli.printable(f"{done}; {counts.in_words()}"))
    return 0


def main() -> None:
    cli.run(__doc__, label)
