"""The smallest useful pack. It makes its observations up: put your evaluation in `observe`."""

import json
import math
import os
import random
import sys
from collections.abc import Sequence

LANGUAGES = ["en", "pcm", "ha", "yo", "ig"]
DIFFICULTIES = ["single_step", "multi_step"]

Json = dict[str, object]


def item(number: int) -> Json:
    """An item keeps its id and strata in every replicate and every run, so that results can be paired."""
    return {
        "item_id": f"example.{number:04d}",
        "stratum": {
            "language": LANGUAGES[number % len(LANGUAGES)],
            "difficulty": DIFFICULTIES[number % len(DIFFICULTIES)],
        },
    }


def observe(system: Json, chance: random.Random) -> Json:
    """What happened to one item. If the system cannot be asked, return {"error": "why"}, not a failure."""
    confidence = round(chance.uniform(0.5, 1.0), 4)
    return {
        "outcome": {"correct": chance.random() < confidence},
        "score": {"quality": round(chance.uniform(0.4, 1.0), 4)},
        "confidence": confidence,
    }


def due(numbers: Sequence[int], order: str, count: int) -> Sequence[int]:
    """`parts: true` in the manifest: the first items in a seeded order. These items have no clusters."""
    import hashlib  # slow to load, and most runs have no parts

    def digest(number: int) -> bytes:
        return hashlib.sha256(f"{order}:{item(number)['item_id']}".encode()).digest()

    return sorted(numbers, key=digest)[:count]


def done_before() -> set[str]:
    """`resumes: true` in the manifest: the items that an earlier attempt has reported."""
    if not (folder := os.environ.get("TS_RESUME_DIR")):
        return set()
    with open(os.path.join(folder, "items.jsonl"), encoding="utf-8") as rows:
        return {json.loads(row)["item_id"] for row in rows}


def main() -> None:
    arguments = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
    system = json.loads(arguments["--systems-params"])["system_under_test"]
    params = json.loads(arguments["--test-params"])
    output = os.environ.get("TS_OUTPUT_DIR", "/output")
    numbers: Sequence[int] = range(params.get("max_items", 10))

    # Saying first what will be reported lets ts-run count an item that never arrives as missing.
    with open(os.path.join(output, "expected.jsonl"), "w", encoding="utf-8") as expected:
        expected.writelines(json.dumps(item(number)) + "\n" for number in numbers)

    if part := params.get("part"):
        count = part.get("items") or math.ceil(len(numbers) * part.get("share", 1))
        numbers = due(numbers, part["order"], count)
    if done := done_before():
        numbers = [number for number in numbers if item(number)["item_id"] not in done]
    chance = random.Random(params["seed"] + len(done))
    # Line buffering puts each row on disk as soon as it is known, so a crash loses none.
    with open(os.path.join(output, "items.jsonl"), "w", encoding="utf-8", buffering=1) as rows:
        for number in numbers:
            row = item(number) | observe(system, chance) | {"replicate": params["replicate"]}
            rows.write(json.dumps(row) + "\n")


if __name__ == "__main__":
    main()
