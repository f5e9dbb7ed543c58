"""The names of the files in a run directory."""

LOCK = "plan.lock.json"
PLAN_HASH = "PLAN.sha256"
CARD = "score_card.json"
INPUTS = "inputs"
PACKS = "packs"
PINNED_DATA = "pinned-data.jsonl"  # the input that freeze makes of a qa pack's data set

RUNS = "runs"
LEDGER = "ledger/RUNLOG.jsonl"
ENVIRONMENT = "environment.json"
SUMMARIES = "summaries.jsonl"
ITEMS = "items.jsonl"
NOT_DUE = "not-due.jsonl"
LOOKS = "looks.json"
SOURCES = "sources.json"
LABELS = "labels.json"

ESTIMATES = "estimates.json"
SCORECARD = "scorecard.json"
AUDIT = "audit.json"
MANIFEST = "MANIFEST.json"
ATTESTATIONS = "attestations"

# In runs/<unit>/<attempt>/, attempts counting from 1.
STARTED = "started.json"
ATTEMPT = "attempt.json"
PACK_LOG = "pack.log"
GATE_LOG = "gate.jsonl"
OUTPUT = "output"

# What a pack writes, beside ITEMS and its traces.
EXPECTED = "expected.jsonl"
RESULT = "result.json"

PACK_MANIFEST = "manifest.yaml"


def attempt_folder(unit: str, attempt: int) -> str:
    return f"{RUNS}/{unit}/{attempt}"
