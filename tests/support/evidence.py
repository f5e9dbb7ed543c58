"""Whole runs, from a plan to a seal, of a pack that reports the rows it is given."""

import json
import shutil
from pathlib import Path

from support.commands import ROOT, read_json, ts, write, write_rows


def add_pack(project, pack_id, manifest, outputs, **entry):
    """The plan's entry for it. `outputs` maps "<replicate>-<shard>-<attempt>/<file>" to rows or text."""
    folder = Path(project, "packs", pack_id)
    inherent = {"name": pack_id, "version": "1"}
    write(folder / "manifest.yaml", json.dumps(inherent | manifest))
    shutil.copy(ROOT / "tests/audit/replay/entrypoint.py", folder)
    for name, content in outputs.items():
        (write if isinstance(content, str) else write_rows)(Path(project, "data", pack_id, name), content)
    return {"id": pack_id, "inputs": {"data": f"data/{pack_id}"} if outputs else {}, **entry}


def freeze(project, packs, card=None, **plan):
    plan = {"plan_name": "audited", "access_tier": "black_box", "packs": packs, **plan}
    if card:
        plan["score_card"] = write(Path(project, "card.yaml"), json.dumps(card)).name
    write(Path(project, "plan.yaml"), json.dumps(plan))
    ts("ts-freeze", "plan.yaml", "-o", "run", cwd=project)
    return Path(project, "run").resolve()


def run_to_the_end(run, *options):
    """Containment is not under test here. A unit that was told to crash is resumed once."""
    if ts("ts-run", run, "--uncontained", *options, status=None).returncode:
        codes = {read_json(path).get("exit_code") for path in run.glob("runs/*/*/attempt.json")}
        assert codes - {0} == {3}, codes
        ts("ts-run", run, "--uncontained", *options)
