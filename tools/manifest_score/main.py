"""usage: manifest-score [OPTION]... [FILE]
       manifest-score [OPTION]... --kind KIND --raw FILE...
       manifest-score [OPTION]... --suite FILE

Score a manifest that a model wrote: did it parse as JSON, and is it valid?
FILE, or standard input, holds one request {output, kind, target, options} or one on each line.
Each is answered with a line {scores, pass, reason, detail}.

  -k, --kind KIND          ivy.node, ivy.mcp, ivy.agent, workflow or your own, for requests that give none
      --raw                each FILE is one output, as the model wrote it
      --schema KIND=FILE   add a kind, or replace one, with a JSON Schema; may be repeated
      --capabilities FILE  the catalogue for graphs: one id or prefix* on each line
      --suite FILE         run the suites in FILE, such as .punica/evals.yaml, and gate on their thresholds
  -j, --jobs N             how many of a suite's commands run at once (default: 4)
      --items              write rows for ts-estimate instead
      --json               print a suite's report, or the problems, as JSON

Exit status: 0 if every output is valid or every threshold is met, 1 if not, 2 for a caller's error.

examples: manifest-score --kind ivy.node --raw reply.txt
          manifest-score --items requests.jsonl | ts-estimate -
"""

from ts_core import cli

DEFAULT_JOBS = 4


def score(args: cli.Args) -> int:
    suite, jobs = args.value("--suite"), args.count("--jobs")
    if suite is not None and (args.operands or args.flag("--raw")):
        cli.misuse("a suite names its own cases, so --suite takes no other FILE and no --raw")
    if suite is None and jobs:
        cli.misuse("--jobs goes with --suite")
    if args.flag("--raw") and not args.flag("--kind"):
        cli.misuse("raw output does not say its kind, so --raw needs --kind")
    if args.flag("--items") and len(set(args.operands)) < len(args.operands):
        cli.misuse("a FILE is named twice, and would count as two attempts")
    if len(args.operands) > 1 and not args.flag("--raw"):
        cli.misuse("name one FILE of requests, or add --raw for files of model output")

    from manifest_score import options

    defaults = options.from_command_line(args)
    if suite is not None:
        from manifest_score import suites

        form = "items" if args.flag("--items") else "json" if args.flag("--json") else "text"
        return suites.run(suite, defaults, jobs or DEFAULT_JOBS, form)

    from manifest_score import answers, reading

    names = args.operands or ["-"]
    batches = reading.raw_outputs(names) if args.flag("--raw") else reading.requests(names[0])
    return (answers.write_rows if args.flag("--items") else answers.write_results)(batches, defaults)


def main() -> None:
    cli.run(__doc__, score)
