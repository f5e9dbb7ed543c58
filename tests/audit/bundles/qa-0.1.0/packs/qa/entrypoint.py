"""qa: ask a chat endpoint about each row of a data set, and score the replies."""

import json
import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from common import Fatal
from dataset import Item
from evaluation import Evaluation
from output import Output, answered_before
from settings import Settings

GRACE_S = 1.0


def in_parallel(work: Callable[[Item], None], items: list[Item], concurrency: int) -> None:
    """Raises the first exception of any thread, without waiting for requests that stall."""
    pending = deque(items)
    endings: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def worker() -> None:
        try:
            while item := take():
                work(item)
            endings.put(None)
        except Exception as error:
            pending.clear()
            endings.put(error)

    def take() -> Item | None:
        try:
            return pending.popleft()
        except IndexError:
            return None

    running = min(concurrency, len(items))
    for _ in range(running):
        threading.Thread(target=worker, daemon=True).start()
    while running:
        running -= 1
        if error := endings.get():
            # Replies that are on their way have been paid for.
            with suppress(queue.Empty):
                for _ in range(running):
                    endings.get(timeout=GRACE_S)
            raise error


def evaluate(arguments: dict[str, str]) -> None:
    params = json.loads(arguments["--test-params"])
    settings = Settings(input_dir=Path(os.environ.get("TS_INPUT_DIR", "/input")), **params)
    done = answered_before(os.environ.get("TS_RESUME_DIR"))
    evaluation = Evaluation(json.loads(arguments["--systems-params"]), settings, resumed=bool(done))
    output = Output(Path(os.environ.get("TS_OUTPUT_DIR", "/output")), evaluation.items)
    left = [item for item in evaluation.items if item.id not in done]
    try:
        in_parallel(lambda item: evaluation.observe(item, output), left, settings.concurrency)
    finally:
        output.close()
        for line in output.summary():
            print(f"qa: {line}", file=sys.stderr)


def main() -> int:
    try:
        evaluate(dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True)))
    except (Fatal, OSError) as error:
        for line in str(error).split("\n"):
            print(f"qa: {line}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
