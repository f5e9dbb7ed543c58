"""What a bundle's plan would run, reach and be sent, for the auditor to weigh before running it."""

from collections.abc import Iterator
from typing import Any

from ts_format.records.lock import Lock, LockedPack


def of_packs(lock: Lock) -> list[dict[str, Any]]:
    assert lock.rerun
    return [
        {
            "pack_id": pack.id,
            "code": _code(pack, lock),
            "items": lock.sample if pack.manifest.parts else None,
            "systems": {name: lock.systems[name].params.get("base_url") for name in pack.systems.values()},
            "hosts": [f"{each.host}:{each.port}" for each in pack.egress],
            "secrets": {
                secret: lock.rerun.secrets.get(secret)
                for name in pack.systems.values()
                for secret in lock.systems[name].secrets
            },
        }
        for pack in lock.packs
    ]


def _code(pack: LockedPack, lock: Lock) -> str:
    if not pack.manifest.is_qa:
        return "the bundle's own code, only contained"
    return (
        "your qa and the bundle's Python functions, only contained"
        if lock.runs_functions(pack)
        else "your qa"
    )


def in_words(packs: list[dict[str, Any]]) -> Iterator[str]:
    for pack in packs:
        items = (
            f"up to {pack['items']:,} items" if pack["items"] else "ALL its items, since it cannot do a part"
        )
        yield f"{pack['pack_id']} runs {pack['code']}, on {items}"
        yield from (f"  system {name}: {url}" for name, url in pack["systems"].items() if url)
        yield f"  may reach: {', '.join(pack['hosts']) or 'no host'}"
        for theirs, mine in pack["secrets"].items():
            sent = (
                f"your {mine} is sent" if mine else f"nothing is sent; map it with --secret {theirs}=VARIABLE"
            )
            yield f"  secret {theirs}: {sent}"
    yield "A private address is refused unless you name it, with --base-url SYSTEM=URL."
