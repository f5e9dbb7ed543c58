"""Older documents, brought up to date as `ts_format.documents` reads them.

The module `lock` upgrades `ts-lock/N`, and so on. Each has `upgrade(old: dict) -> dict`, which takes any
earlier version and gives the current one, with its `format`.
"""
