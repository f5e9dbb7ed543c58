"""qa: ask a system about each row of a data set, and score the replies."""

import asyncio
import gc
import json
import os
import sys
from pathlib import Path

from output import Output
from sources import Sources
from stop import Stop
from unit import Unit

from ts_qa.checks import MAIN
from ts_qa.evaluation import Evaluation
from ts_qa.inputs import Folder
from ts_qa.settings import read_settings
from ts_qa.values import Mistake


async def evaluate(arguments: dict[str, str]) -> None:
    settings = read_settings(json.loads(arguments["--test-params"]))
    inputs = Path(os.environ.get("TS_INPUT_DIR", "/input"))
    evaluation = Evaluation(settings, json.loads(arguments["--systems-params"]), Folder(inputs))
    for item in evaluation.data.every():
        evaluation.admit(item)
    evaluation.prepare()
    sources = Sources(evaluation, inputs)
    expected = (item.identity() | evaluation.checks.targets(item) for item in evaluation.data.share())
    output = Output(Path(os.environ.get("TS_OUTPUT_DIR", "/output")), expected)
    try:
        await Unit(evaluation, sources, output).run()
    finally:
        await sources.close()
        for line in output.summary(settings.checks or [MAIN]):
            print(f"qa: {line}", file=sys.stderr)


def main() -> int:
    # Items leave almost no cycles behind, so looking for them every 700 objects is a waste.
    gc.set_threshold(50_000)
    try:
        asyncio.run(evaluate(dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))))
    except (Mistake, Stop, OSError) as error:
        for line in str(error).split("\n"):
            print(f"qa: {line}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    status = main()
    gc.freeze()  # or the interpreter would go through every module's objects on its way out
    sys.exit(status)
