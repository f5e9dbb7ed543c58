"""Make every attempt of every suite, then report."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import msgspec

from manifest_score import suite_file, suite_text, summary, target
from manifest_score.suite_file import Case, Suite
from manifest_score.summary import Attempt
from ts_core import cli
from ts_format.records.row import Row
from ts_manifest import Options, row_values


def run(name: str, defaults: Options, jobs: int, form: str) -> int:
    suites = suite_file.load(Path(name), defaults)
    attempts = {suite.id: attempt_all(suite, jobs) for suite in suites}
    reports = [summary.summarise(suite, attempts[suite.id]) for suite in suites]
    passed = all(report.passed for report in reports)
    if form == "items":
        for suite in suites:
            sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(rows(suite, attempts[suite.id])))
        for report in reports:
            cli.note(suite_text.verdict(report))
    elif form == "json":
        cli.print_json({"pass": passed, "suites": reports})
    else:
        print(cli.printable("\n\n".join(map(suite_text.render, reports))))
    return 0 if passed else 1


def attempt_all(suite: Suite, jobs: int) -> list[list[Attempt]]:
    """The attempts at each case, in the order of the file."""
    stop = Event()

    def attempt(case: Case, number: int) -> Attempt:
        try:
            return suite.scorer.score(target.generate(suite, case, number, stop))
        except target.CommandFailed as failure:
            return failure.with_traceback(None)

    with ThreadPoolExecutor(jobs) as pool:
        try:
            started = [
                [
                    pool.submit(attempt, case, number)
                    for number in range(0 if case.outputs else suite.attempts)
                ]
                for case in suite.cases
            ]
            if sys.stderr.isatty():
                from tqdm import tqdm

                for future in tqdm(
                    [one for case in started for one in case], suite.id, leave=False, unit="attempt"
                ):
                    future.result()
            return [
                [*map(suite.scorer.score, case.outputs or []), *(future.result() for future in futures)]
                for case, futures in zip(suite.cases, started, strict=True)
            ]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def rows(suite: Suite, attempts: list[list[Attempt]]) -> list[Row]:
    made = []
    for case, tries in zip(suite.cases, attempts, strict=True):
        for number, attempt in enumerate(tries):
            row = Row(item_id=str(case.id), pack_id=suite.id, replicate=number, stratum=case.stratum)
            if isinstance(attempt, target.CommandFailed):
                made.append(msgspec.structs.replace(row, error=f"the command {attempt.cause}"))
            else:
                outcome, score = row_values(attempt)
                made.append(msgspec.structs.replace(row, outcome=outcome, score=score))
    return made
