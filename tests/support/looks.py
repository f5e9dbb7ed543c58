"""Plans that stop early, over a pack whose outcomes a test decides."""

import textwrap

from support import cards
from support.commands import read_json, ts

# `listed` and `correct(number)` are the test's. The order is written from docs/reference/packs.md alone.
PACK = """
import hashlib, math
part = params["part"]
group = lambda item: item.get("cluster") or item["item_id"]
names = sorted({group(item) for item in listed}, key=lambda name: hashlib.sha256(f"{part['order']}:{name}".encode()).digest())
due = set(names[: math.ceil(len(names) * part.get("share", 1))])
own = listed[params.get("shard", 0) :: params.get("shards", 1)]
put("expected.jsonl", "".join(json.dumps(item) + "\\n" for item in own))
done = answered()
left = [item for item in own if group(item) in due and int(item["item_id"][1:]) not in done]
put("items.jsonl", "".join(json.dumps(item | observe(int(item["item_id"][1:]))) + "\\n" for item in left))
"""  # noqa: E501
MANIFEST = {
    "parts": True,
    "resumes": True,
    "shards": True,
    "outcomes": [{"name": "correct", "higher_is_better": True}],
}


def pack(runtime, size, correct, *, item="{}", error="False", **entry):
    """`correct`, `item` (its stratum and cluster) and `error` are Python expressions of its number, `n`."""
    code = f"""
        listed = [{{"item_id": f"q{{n:03}}", **{item}}} for n in range({size})]
        observe = lambda n: {{"error": "down"}} if {error} else {{"outcome": {{"correct": {correct}}}}}
    """
    return runtime.pack(textwrap.dedent(code) + PACK, manifest=MANIFEST, **entry)


def at_least(threshold, condition="greater_equal_ci_lower", **metric):
    rules = [cards.rule("pass", condition, threshold), cards.rule("fail", "greater_equal", -1)]
    return cards.indicator(cards.CORRECT | metric, rules)


def write_card(**indicators):
    return cards.write_card(indicators, levels=["pass", "fail"])


def freeze(runtime, packs, indicator, **plan):
    write_card(main=indicator)
    return runtime.freeze_plan(packs, **{"stop_early": True, "score_card": "card.yaml", **plan})


def finish(run, *words):
    """Run, grade and seal. Gives the looks and the one grade."""
    run.run(*words)
    for tool in ("ts-estimate", "ts-grade", "ts-bundle"):
        ts(tool, run.path)
    grades = read_json(run.path / "scorecard.json")["indicators"]
    return read_json(run.path / "looks.json")["looks"], grades[0]
