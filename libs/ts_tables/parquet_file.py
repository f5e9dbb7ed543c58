"""Parquet, with each value as JSON would hold it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ts_tables.table import BATCH_ROWS, Row, Table, refusal
from ts_tables.unpacking import refuse_expansion

INSTALL = "pip install 'touchstone-tools[parquet]'"


class ParquetFile(Table):
    format = "Parquet"
    has_lines = False

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        with self._opened() as file:
            self.columns = file.schema_arrow.names
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            refuse_expansion(sum(group.total_byte_size for group in groups), path, name)

    def __iter__(self) -> Iterator[Row]:
        number = 0
        with self._opened() as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                for values in zip(*map(values_of, batch.columns), strict=True):
                    yield Row(self, number := number + 1, dict(zip(self.columns, values, strict=True)))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            import pyarrow.parquet
        except ImportError:
            raise refusal(f"is Parquet, which needs an extra: {INSTALL}", self.name) from None
        try:
            with self.path.open("rb") as raw, pyarrow.parquet.ParquetFile(raw) as file:
                yield file
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise refusal(f"is Parquet that cannot be read: {error}", self.name) from None


def values_of(column: Any) -> Sequence[Any]:
    import pyarrow

    kind = column.type
    if pyarrow.types.is_float32(kind):
        # By way of text, or 0.1 would become 0.10000000149011612.
        column = column.cast("string").cast("float64")
    elif pyarrow.types.is_temporal(kind):
        column = column.cast("string")
    values: list[Any] = column.to_pylist()
    if pyarrow.types.is_floating(kind):
        return [value if value is None or math.isfinite(value) else None for value in values]
    if pyarrow.types.is_string(column.type) or pyarrow.types.is_integer(kind):
        return values
    return msgspec.json.decode(msgspec.json.encode(values, enc_hook=str), type=list)
