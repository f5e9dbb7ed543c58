"""The confusion table of each label whose class figures are asked for."""

from collections.abc import Iterator

from ts_figures.outline import Outline
from ts_format.records.estimates import Confusion
from ts_rows import labels
from ts_rows.packs import Pack


def tables(pack: Pack, outline: Outline) -> Iterator[Confusion]:
    for label, classes in outline.classes.items():
        values = labels.values(pack.columns, label, classes)
        answers = labels.confusion(values, classes)
        yield Confusion(label=label, pack_id=pack.id, classes=answers, lost=values.lost)
