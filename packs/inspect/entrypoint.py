"""inspect: run an Inspect task against the plan's system, and report a row for each sample."""

import json
import sys

import evaluation

from ts_core.problems import Refusal
from ts_import.source_file import Unusable


def main() -> str | None:
    """What went wrong, if anything did."""
    arguments = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
    try:
        evaluation.run(json.loads(arguments["--systems-params"]), json.loads(arguments["--test-params"]))
    except (Refusal, Unusable) as error:
        return str(error)
    return None


if __name__ == "__main__":
    sys.exit(main())
