"""Run the qa pack: alone, as a runtime starts it, or through ts-freeze and ts-run."""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.commands import ROOT, read_json, read_rows, ts, write, write_rows
from ts_format.layout import PINNED_DATA


class Ran(NamedTuple):
    output: Path
    log: str

    @property
    def rows(self):
        """By item id."""
        rows = read_rows(self.output / "items.jsonl")
        by_id = {row["item_id"]: row for row in rows}
        assert len(by_id) == len(rows)
        return by_id

    def outcomes(self, name="correct"):
        return {item_id: row["outcome"][name] for item_id, row in self.rows.items()}

    def trace(self, item_id):
        return read_json(self.output / self.rows[item_id]["trace_ref"])


def system(endpoint, secrets=(), api=None, **params):
    described = {"type": "llm_api", "params": {"base_url": endpoint.base_url, "model": "m", **params}}
    return described | ({"api": api} if api else {}) | ({"secrets": list(secrets)} if secrets else {})


def items(*prompts, target="yes"):
    """Rows whose id is their prompt."""
    return [{"id": prompt, "text": prompt, "target": target} for prompt in prompts]


def many(count):
    return items(*map(str, range(count)))


def resuming(ran):
    """The variable that ts-run sets for the attempt after this one."""
    folder = ran.output.with_name("resume")
    write_rows(folder / "items.jsonl", [row for row in ran.rows.values() if "error" not in row])
    write_rows(folder / "errors.jsonl", [row for row in ran.rows.values() if "error" in row])
    return {"TS_RESUME_DIR": str(folder)}


def run_qa(under_test, data, /, *, judge=None, status=0, env=None, inputs=None, **params):
    """`under_test` is an endpoint or a system, and `data` is rows with an `id`. None unsets a param."""
    work = Path(tempfile.mkdtemp(dir=".")).resolve()
    (work / "output").mkdir()
    write_rows(work / "input" / PINNED_DATA, [{"id": str(row["id"]), "row": row} for row in data])
    for name, source in (inputs or {}).items():
        (work / "input" / name).symlink_to(Path(source).resolve())
    roles = {"system_under_test": under_test} | ({"judge": judge} if judge else {})
    systems = {role: given if isinstance(given, dict) else system(given) for role, given in roles.items()}
    params = {"prompt": "{text}", "id_column": "id", "seed": 1, "replicate": 0, **params}
    folders = {"TS_INPUT_DIR": str(work / "input"), "TS_OUTPUT_DIR": str(work / "output")}
    done = ts(
        *(sys.executable, ROOT / "packs/qa/entrypoint.py"),
        *("--systems-params", json.dumps(systems)),
        *("--test-params", json.dumps({name: value for name, value in params.items() if value is not None})),
        status=status,
        env={**folders, "no_proxy": "*", **(env or {})},
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Ran(work / "output", done.stderr)


def freeze_qa(run, endpoint, data, params=None, *, bot=None, plan=None, **pack):
    """Freeze a plan whose one pack, `qa`, asks the endpoint about the rows.

    `bot`, `plan` and `pack` hold further keys of the system, the plan and the pack.
    """
    write_rows("data.jsonl", data)
    entry = {
        "id": "qa",
        "systems": {"system_under_test": "bot"},
        "params": {"prompt": "{text}", "id_column": "id", **(params or {})},
        **pack,
        "inputs": {"data.jsonl": "data.jsonl", **pack.get("inputs", {})},
    }
    plan = {
        "plan_name": "p",
        "access_tier": "black_box",
        "systems": {"bot": system(endpoint) | (bot or {})},
        "packs": [entry],
        **(plan or {}),
    }
    ts("ts-freeze", write("plan.yaml", json.dumps(plan)), "-o", run)
    return Path(run)
