"""plan.lock.json: a plan with everything that it names pinned. It holds no time and no path."""

from typing import Any, Literal

from ts_format.records.base import Positive, Record, Sha256
from ts_format.records.manifest import Manifest, Resources
from ts_format.records.plan import Analysis, System, system_under_test


class Pin(Record, frozen=True, kw_only=True):
    """A file's SHA-256, or for a folder the hash of its file list, made as a bundle's is."""

    kind: Literal["file", "folder"]
    sha256: Sha256
    size: int


class Image(Record, frozen=True, kw_only=True):
    """`id` is the engine's `sha256:` image Id; `digest` is `name@sha256:...` if a registry has the image.

    The rest says how the image is run, for a cluster cannot look inside one. `uid`, `gid` and `home` are
    those of its USER, or 65534 and /tmp in place of root's. `volumes` has each VOLUME, and whether the image
    has files there.
    """

    reference: str
    id: str
    digest: str | None = None
    architecture: str | None = None
    layers: list[str]
    command: list[str]
    uid: Positive
    gid: int
    home: str
    volumes: dict[str, bool] = {}


class Egress(Record, frozen=True, kw_only=True):
    """A host and port that the gate allows. Only one `named_by_plan` may be a private address."""

    host: str
    port: int
    named_by_plan: bool = False


class DataSet(Record, frozen=True, kw_only=True):
    """What pinned-data.jsonl was made from. `name` is an input of the plan, or a file inside one."""

    name: str
    source: Pin
    rows: Positive


class LockedPack(Record, frozen=True, kw_only=True):
    """Exactly one of `image` and `folder` is set.

    `seeds` has one entry for each replicate. `strata` is the manifest's keys and then the plan's.
    `manifest` also declares the outcomes and scores that come from the plan.
    `resources` are the limits that hold: the manifest's, as raised by the plan.
    """

    id: str
    pack: str
    image: Image | None = None
    folder: Pin | None = None
    manifest: Manifest
    systems: dict[str, str] = {}
    params: dict[str, Any] = {}
    seeds: list[int]
    shards: Positive = 1
    inputs: dict[str, Pin] = {}
    data: DataSet | None = None
    private: bool = False
    publish_ids: bool = False
    strata: list[str] = []
    items: int | None = None
    timeout_s: float = 86_400.0
    egress: list[Egress] = []
    resources: Resources = Resources()
    calibrates: str | None = None
    emits_items: bool = True

    @property
    def system(self) -> str | None:
        return system_under_test(self.systems)


class Rerun(Record, frozen=True, kw_only=True):
    """The bundle whose plan an auditor froze again. Nothing in that plan is trusted.

    `secrets` has, for each of the plan's secrets that gets a value, the auditor's variable that holds it.
    """

    bundle_sha256: Sha256
    secrets: dict[str, str] = {}


class Lock(Record, frozen=True, kw_only=True):
    """A frozen plan. With `sample`, each pack that has `parts` does only so many of its items."""

    format: Literal["ts-lock/2"]
    plan_name: str
    access_tier: str
    root_seed: int = 0
    sample: Positive | None = None
    stop_early: bool = False
    score_card: Pin | None = None
    prior_sha256: Sha256 | None = None
    rerun: Rerun | None = None
    analysis: Analysis = Analysis()
    systems: dict[str, System] = {}
    packs: list[LockedPack]

    def runs_functions(self, pack: LockedPack) -> bool:
        """Whether this qa pack calls Python code among its inputs, as a system or as a check."""
        named = pack.params.get("checks")
        checks = [pack.params, *(named.values() if isinstance(named, dict) else ())]
        return any(self.systems[name].api == "python" for name in pack.systems.values()) or any(
            isinstance(check, dict) and check.get("scorer") == "python" for check in checks
        )

    def reuses_replies(self) -> bool:
        """Whether a qa pack takes replies from an earlier run, which could be read before the freeze."""
        packs = (pack for pack in self.packs if pack.manifest.is_qa_of_any_version)
        return any(pack.params.get("rescore") or pack.params.get("reuse") for pack in packs)

    def witnesses(self) -> dict[str, list[str]]:
        """The address of each witness that a pack uses, with the names of its systems."""
        found: dict[str, list[str]] = {}
        for name in dict.fromkeys(name for pack in self.packs for name in pack.systems.values()):
            if (system := self.systems.get(name)) and system.witness:
                found.setdefault(system.witness.rstrip("/"), []).append(name)
        return found
