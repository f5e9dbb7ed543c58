"""The first requests of a qa pack, made by the code that will send them."""

from collections.abc import Iterator

import msgspec

from ts_core import cli
from ts_plan.plan_checks import CheckedPack
from ts_plan.seeds import unit_seed
from ts_qa.evaluation import Evaluation
from ts_qa.system import UNDER_TEST
from ts_qa.values import Json


def of_pack(pack: CheckedPack, root_seed: int, count: int) -> Json:
    """`requests` counts every replicate, every follow-up and the judge's, if none has to be tried again."""
    assert pack.data
    planned = pack.entry.pack
    checked = pack.data.evaluation
    settings = msgspec.structs.replace(checked.settings, seed=unit_seed(root_seed, planned.id, 0))
    evaluation = Evaluation(settings, pack.data.systems, pack.data.inputs)
    witness = evaluation.systems[UNDER_TEST].witness
    through = {"witness": witness} if witness else {}
    items = requests = 0
    first: list[Json] = []
    for item in pack.data.items():
        items += 1
        requests += checked.requests_per_item(item)
        if len(first) < count and not settings.rescore:
            first.append({"item_id": item.id, **evaluation.preview(item)._asdict(), **through})
    return {
        "pack_id": planned.id,
        "items": items,
        "replicates": planned.replicates,
        "requests": requests * planned.replicates,
        "first": first,
    }


def lines(preview: Json) -> Iterator[str]:
    yield ""
    yield "{pack_id}: {items:,} item(s), {replicates:,} replicate(s), {requests:,} request(s)".format(
        **preview
    )
    for request in preview["first"]:
        yield ""
        yield cli.printable(f"# item {request['item_id']}")
        if "witness" in request:
            yield cli.printable(f"# through the witness {request['witness']}")
        if request["url"]:
            yield cli.printable(f"POST {request['url']}")
        yield from (f"{name}: {value}" for name, value in request["headers"].items())
        body = msgspec.json.format(msgspec.json.encode(request["body"]), indent=2)
        yield from map(cli.printable, body.decode().split("\n"))
