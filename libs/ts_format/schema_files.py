"""The JSON Schemas of the shared files, generated from their records. `make schemas` writes them."""

import sys
from pathlib import Path

import msgspec

from ts_core import files
from ts_format.records import (
    bundle,
    card,
    comparison,
    estimates,
    findings,
    labels,
    lock,
    looks,
    manifest,
    plan,
    ranking,
    row,
    run,
    scorecard,
    sources,
    witness,
)

RECORDS = {
    "plan": plan.Plan,
    "pack-manifest": manifest.Manifest,
    "score-card": card.Card,
    "audit": card.Audit,
    "lock": lock.Lock,
    "row": row.Row,
    "expected": row.Expected,
    "not-due": row.NotDue,
    "looks": looks.Looks,
    "summary": row.Summary,
    "attempt": run.Attempt,
    "gate": run.GateLine,
    "ledger": run.LedgerLine,
    "environment": run.Environment,
    "sources": sources.Sources,
    "labels": labels.Labels,
    "estimates": estimates.Estimates,
    "comparison": comparison.Comparison,
    "ranking": ranking.Ranking,
    "scorecard": scorecard.Scorecard,
    "findings": findings.Findings,
    "witness": witness.Line,
    "bundle-manifest": bundle.BundleManifest,
}
DIALECT = "https://json-schema.org/draft/2020-12/schema"


def generate() -> dict[str, bytes]:
    return {
        f"{name}.schema.json": files.pretty_json({"$schema": DIALECT, **msgspec.json.schema(record)})
        for name, record in RECORDS.items()
    }


if __name__ == "__main__":
    for file_name, content in generate().items():
        files.write(Path(sys.argv[1], file_name), content)
