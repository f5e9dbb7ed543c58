"""The one reader of users' tables. docs/reference/tables.md gives the rules."""

from ts_tables.formats import read
from ts_tables.table import Batch, Row, Table

__all__ = ["Batch", "Row", "Table", "read"]
