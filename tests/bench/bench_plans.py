"""Checking and freezing a plan."""

from bench.harness import PEER, Line, example_pack, faster, removing, timed
from support.commands import write, write_rows

HEAD = "plan_name: bench\naccess_tier: black_box\nsystems: {chatbot: {type: llm_api}}\npacks:\n"
QA = """\
plan_name: bench
access_tier: black_box
systems: {bot: {type: llm_api, params: {base_url: "http://127.0.0.1:9/v1", model: m}}}
packs: [{id: qa, systems: {system_under_test: bot}, inputs: {data: data.jsonl}, params: {prompt: "{text}"}}]
"""


def measure(work):
    for count, times in ((1, 3), (200, 2)):
        entries = []
        for index in range(count):
            example_pack(work / f"packs/pack_{index}")
            entries.append(
                f"  - {{id: pack_{index}, image: 'pack:1', systems: {{system_under_test: chatbot}},"
                " params: {max_items: 9}}\n"
            )
        write(work / "plan.yaml", HEAD + "".join(entries))
        ours, other = (
            timed([*tool, "plan.yaml"], cwd=work) for tool in (["ts-validate"], [PEER, "validate"])
        )
        yield faster(f"ts-validate, {count} pack(s)", ours, other, times)
    write(work / "plan.yaml", HEAD + "  - {id: example_pack, systems: {system_under_test: chatbot}}\n")
    freeze = timed("ts-freeze plan.yaml -o run", cwd=work, before=removing(work / "run"))
    yield Line("ts-freeze, a folder", freeze)
    write(work / "plan.yaml", QA)
    write_rows(
        work / "data.jsonl", ({"text": f"{n} " + "word " * 60, "target": "yes"} for n in range(20_000))
    )
    yield Line("ts-validate, 20,000 rows", timed("ts-validate plan.yaml", cwd=work))
    yield Line("ts-freeze, 20,000 rows", timed("ts-freeze --hash plan.yaml", cwd=work))
