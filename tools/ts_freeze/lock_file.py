"""The bytes of a lock."""

import json

import msgspec

from ts_format.defaults import without_defaults
from ts_format.records import lock, manifest, plan
from ts_plan.key_order import as_locked

ALWAYS_WRITTEN: dict[type, str] = {
    lock.Lock: "root_seed score_card analysis systems",
    lock.LockedPack: (
        "image folder systems params shards inputs private strata items timeout_s egress resources "
        "calibrates emits_items"
    ),
    lock.Image: "digest volumes",
    lock.Egress: "named_by_plan",
    plan.Analysis: "by pass_at judged comparisons",
    plan.Judged: "pack_id",
    plan.System: "params secrets",
    manifest.Manifest: (
        "description input_systems input_schema emits_items locale strata network resources calibrates "
        "outcomes scores command shards resumes libraries"
    ),
    manifest.InputSystem: "required description",
    manifest.Parameter: "required description values",
    manifest.StratumKey: "values description",
    manifest.Declaration: "min max higher_is_better",
    manifest.Network: "egress",
    manifest.Resources: "memory_mb cpus pids",
}
"""The keys of ts-lock/1, which users' scripts read. Never add one: that would change every plan's hash."""


def encode(frozen: lock.Lock) -> bytes:
    kept = {record: names.split() for record, names in ALWAYS_WRITTEN.items()}
    ordered = as_locked(msgspec.to_builtins(without_defaults(frozen, kept), str_keys=True))
    return json.dumps(ordered, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()
