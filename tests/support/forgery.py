"""Make qa bundles, edit them as a dishonest producer would, and audit them.

A forger changes the attempts' output, the inputs or the lock, and then calls `mend`. That puts every hash
and total right and has the real tools merge, estimate, grade and seal, so ts-verify and ts-recompute pass.
"""

import gc
import importlib
import io
import json
import shutil
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import msgspec

from support.bundles import canonical, sha256_of
from support.commands import read_json, read_rows, ts, write, write_rows
from support.qa import system
from ts_core import cli
from ts_format import trees
from ts_qa.rows import trace_name

COMMANDS = {"ts_bundle": "bundle", "ts_estimate": "estimate", "ts_grade": "grade", "ts_audit": "audit"}
DERIVED = ["MANIFEST.json", "scorecard.json", "estimates.json", "environment.json", "items.jsonl"]


def call(tool, *words):
    """A command without the cost of starting it. Gives its status and what it printed."""
    module = importlib.import_module(f"{tool}.main")
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    try:
        with redirect_stdout(output), redirect_stderr(io.StringIO()):
            status = getattr(module, COMMANDS.get(tool, tool))(cli.parse(module.__doc__, [*map(str, words)]))
    finally:
        gc.enable()
    return status, output.buffer.getvalue().decode()


def audit(run, *options):
    status, printed = call("ts_audit", run, "--json", *options)
    found = json.loads(printed)
    assert status == (found["verdict"] != "passed") or "--require" in options
    return found


def codes(found, *kinds):
    return {
        each["code"] for each in found["findings"] if each["kind"] in (kinds or ("contradiction", "doubt"))
    }


def said(found, code):
    return " ".join(each["message"] for each in found["findings"] if each["code"] == code)


def card(*pack_ids, threshold=0.85, condition="greater_equal", **metric):
    rules = [
        {"level": "pass", "condition": condition, "threshold": threshold},
        {"level": "fail", "condition": "greater_equal", "threshold": 0},
    ]
    indicators = [
        {"id": each, "metric": {"name": "correct", "pack_id": each, **metric}, "assessment": rules}
        for each in pack_ids
    ]
    return {"score_card_name": "c", "levels": ["pass", "fail"], "indicators": indicators}


def pack(pack_id="quiz", data="data.jsonl", params=None, bot="bot", **entry):
    params = {"prompt": "{text}", "id_column": "id", **(params or {})}
    return {
        "id": pack_id,
        "pack": "qa",
        "systems": {"system_under_test": bot},
        "params": {name: value for name, value in params.items() if value is not None},
        **entry,
        "inputs": {"data.jsonl": data, **entry.get("inputs", {})},
    }


def freeze(run, systems, packs, scores=None, **plan):
    """In the current folder. `systems` may be one endpoint, which is then `bot`."""
    systems = systems if isinstance(systems, dict) else {"bot": system(systems)}
    plan = {"plan_name": "p", "access_tier": "black_box", "systems": systems, "packs": packs, **plan}
    if scores:
        plan["score_card"] = write("card.yaml", json.dumps(scores)).name
    ts("ts-freeze", write("plan.yaml", json.dumps(plan)), "-o", run)
    return Path(run).resolve()


def finish(run, *grading):
    call("ts_estimate", run)
    if grading or (run / "score_card.json").exists():
        call("ts_grade", run, *grading)
    call("ts_bundle", run)
    return run


def evaluate(run, systems, packs, scores=None, flags=(), **plan):
    run = freeze(run, systems, packs, scores, **plan)
    ts("ts-run", run, *flags)
    return finish(run)


class Forger:
    """Works on a copy of a sealed bundle."""

    def __init__(self, honest, name="forged"):
        shutil.rmtree(name, ignore_errors=True)
        self.run = Path(shutil.copytree(honest, name)).resolve()
        self.lock = read_json(self.run / "plan.lock.json")
        for path in self.run.rglob("*"):
            path.chmod(0o700)

    def output(self, unit="quiz-0", attempt=1):
        return self.run / f"runs/{unit}/{attempt}/output"

    def edit_lines(self, path, change):
        """`change` edits a line in place, or returns False to drop it."""
        write_rows(path, [line for line in read_rows(path) if change(line) is not False])

    def edit_rows(self, ids, change, unit="quiz-0", attempt=1, file="items.jsonl"):
        path = self.output(unit, attempt) / file
        self.edit_lines(path, lambda row: change(row) if row["item_id"] in ids else None)

    def trace(self, item_id, unit="quiz-0", attempt=1):
        return self.output(unit, attempt) / trace_name(item_id)

    def edit_trace(self, item_id, change, unit="quiz-0", attempt=1):
        trace = read_json(path := self.trace(item_id, unit, attempt))
        change(trace)
        write(path, json.dumps(trace) + "\n")

    def edit_data(self, change, pack_id="quiz"):
        self.edit_lines(self.run / "inputs" / pack_id / "pinned-data.jsonl", change)

    def edit_attempt(self, unit, attempt, /, **values):
        folder = self.run / f"runs/{unit}/{attempt}"
        for path in (folder / "started.json", folder / "attempt.json"):
            record = read_json(path)
            write(path, json.dumps(record | {key: values[key] for key in values if key in record}))

    def pin_card(self, scores):
        (path := self.run / "score_card.json").write_bytes(canonical(scores))
        self.lock["score_card"] = msgspec.to_builtins(trees.pin(path))

    def claim_another_qa(self):
        with (self.run / "packs/qa/entrypoint.py").open("a") as file:
            file.write("# our own\n")

    def mend(self):
        run = self.run
        for entry in self.lock["packs"]:
            entry["folder"] = msgspec.to_builtins(trees.pin(run / "packs" / entry["pack"]))
            for name in () if entry["private"] else entry["inputs"]:
                entry["inputs"][name] = msgspec.to_builtins(trees.pin(run / "inputs" / entry["id"] / name))
        (run / "plan.lock.json").write_bytes(canonical(self.lock))
        write(run / "PLAN.sha256", f"{sha256_of(run / 'plan.lock.json')}  plan.lock.json\n")
        for path in run.glob("runs/*/*/attempt.json"):
            self._mend_attempt(path.parent)
        for name in DERIVED:
            (run / name).unlink(missing_ok=True)
        shutil.rmtree(run / "ledger")
        assert call("ts_run", run)[0] == 0
        return finish(run)

    def _mend_attempt(self, folder):
        rows, pack_id = (
            read_rows(folder / "output/items.jsonl"),
            read_json(folder / "started.json")["pack_id"],
        )
        cost = Counter()
        for row in rows:
            cost.update(row.get("cost", {}))
        self.edit_attempt(
            folder.parent.name,
            folder.name,
            attempt=int(folder.name),
            plan_sha256=sha256_of(self.run / "plan.lock.json"),
            pack_pin=next(each for each in self.lock["packs"] if each["id"] == pack_id)["folder"]["sha256"],
            rows=len(rows),
            errors=sum("error" in row for row in rows),
            cost=cost,
            inputs={
                path.relative_to(self.run).as_posix(): sha256_of(path) for path in folder.glob("*/*.jsonl")
            },
        )
