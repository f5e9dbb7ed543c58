"""Scores replies with the qa pack's checks, without a run."""

from pathlib import Path

import msgspec

from ts_qa.check import Check
from ts_qa.checks import Checks
from ts_qa.inputs import Folder
from ts_qa.item import Item
from ts_qa.records import Message, Reply

NO_ANSWER = "no answer"
ASKED = [Message("user", "What is it?")]


def checks(items, named=None, *, folder=Path(__file__).parent, messages=ASKED, has_tools=False, **params):
    """Checks that have admitted these items."""
    named = named and msgspec.convert(named, dict[str, Check])
    options = any(each.options for each in items)
    made = Checks(
        msgspec.convert(params, Check), named, Folder(folder), has_options=options, has_tools=has_tools
    )
    for each in items:
        made.admit(each, messages)
    made.prepare()
    return made


def item(target=None, options=(), **fields):
    return Item("id", {"target": target, **fields}, "data.jsonl:1", options=list(options))


def verdicts(cases, options=(), **params):
    """The verdict on each (reply, target)."""
    items = [item(target, options) for _, target, *_ in cases]
    made = checks(items, **params)
    replies = [Reply(reply) if isinstance(reply, str) else reply for reply, *_ in cases]
    return [made.score(each, ASKED, reply)["correct"] for each, reply in zip(items, replies, strict=True)]


def outcome(verdict):
    return NO_ANSWER if verdict.answer is None and verdict.value is False else verdict.value
