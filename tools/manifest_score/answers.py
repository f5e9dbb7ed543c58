"""Score each request and write its result, or its row."""

import sys
from collections.abc import Iterable

import msgspec

from manifest_score.reading import Batch
from ts_core import cli
from ts_core.problems import Problem, Refusal
from ts_manifest import CallerError, Engine, Options, Request, Result, row_values

encoder = msgspec.json.Encoder()


def write_results(batches: Iterable[Batch], defaults: Options) -> int:
    """A caller's error takes the place of its result, so that a hub stays in step and can go on."""
    engine, status = Engine(defaults), 0
    for name, entries in batches:
        answers: list[object] = []
        for line, request in entries:
            try:
                if isinstance(request, CallerError):
                    raise request
                answers.append(result := engine.score(request))
                status = status or int(not result.passed)
            except CallerError as error:
                problem = Problem("bad_request", str(error), name, line)
                cli.note(f"manifest-score: {problem}")
                answers.append({"problems": [problem._asdict()]})
                status = 2
        sys.stdout.buffer.write(encoder.encode_lines(answers))
        sys.stdout.buffer.flush()
    return status


def write_rows(batches: Iterable[Batch], defaults: Options) -> int:
    """All rows or none: the next command in a pipe could not tell that some were lost."""
    import shutil
    import tempfile

    from ts_format.records.row import Row

    engine, labels, status = Engine(defaults), RowLabels(), 0
    with tempfile.TemporaryFile() as spool:
        for name, entries in batches:
            for line, request in entries:
                try:
                    if isinstance(request, CallerError):
                        raise request
                    result = engine.score(request)
                    pack_id, item_id, replicate = labels.label(request, result, line)
                    outcome, score = row_values(result)
                    row = Row(
                        item_id=item_id,
                        pack_id=pack_id,
                        replicate=replicate,
                        stratum=request.stratum or {},
                        outcome=outcome,
                        score=score,
                    )
                    spool.write(encoder.encode(row) + b"\n")
                except (CallerError, UnicodeEncodeError) as error:
                    raise Refusal(Problem("bad_request", str(error), name, line)) from None
                status = status or int(not result.passed)
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
    return status


class RowLabels:
    """Requests with one target and one id are attempts at one item."""

    def __init__(self) -> None:
        self.taken: set[tuple[str, str, int]] = set()
        self.counts: dict[tuple[str, str], int] = {}

    def label(self, request: Request, result: Result, line: int | None) -> tuple[str, str, int]:
        pack_id = (request.target.id if request.target else None) or result.detail.kind
        if request.id is None or request.id == "":
            if request.attempt is not None:
                raise CallerError("the request has an attempt but no id, so it is not known at what")
            return pack_id, f"line {line}", 0
        item = pack_id, str(request.id)
        count = self.counts.get(item, 0)
        label = (*item, count if request.attempt is None else request.attempt)
        if label in self.taken:
            raise CallerError(f"attempt {label[2]} at {item[1]!r} is given twice")
        self.taken.add(label)
        self.counts[item] = count + 1
        return label
