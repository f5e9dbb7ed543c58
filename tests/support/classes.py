"""Rows with labels and with scores to rank, and their figures without a command."""

import io

import msgspec

from ts_figures.differences import Pair
from ts_figures.estimates import build
from ts_format.records.estimates import Options
from ts_format.records.plan import Auroc
from ts_rows import reading
from ts_rows.packs import Pack
from ts_rows.samples import Sample

OPTIONS = Options(classes=["x"], auroc=[Auroc(score="s", outcome="ok")])


def labelled(pairs, **fields):
    return [
        {"item_id": f"q{i}", "label": {"x": {"target": target, "answer": answer}}, **fields}
        for i, (target, answer) in enumerate(pairs)
    ]


def ranked(pairs, **fields):
    return [
        {"item_id": f"q{i}", "outcome": {"ok": outcome}, "score": {"s": score}, **fields}
        for i, (outcome, score) in enumerate(pairs)
    ]


def pack_of(rows, options=OPTIONS):
    (columns,) = reading.read(io.BytesIO(msgspec.json.Encoder().encode_lines(rows)), "rows").values()
    return Pack("items", columns, options, declared={})


def figures(rows, options=OPTIONS):
    """By name, and by the values of the cell's keys if it has any."""
    found = build(Sample("rows", {"items": pack_of(rows, options)}, {}, None), options).estimates
    return {(each.metric, *each.stratum.values()) if each.stratum else each.metric: each for each in found}


def changes(a, b, options=OPTIONS):
    return {each.metric: each for each in Pair(pack_of(a, options), pack_of(b, options)).differences()}
