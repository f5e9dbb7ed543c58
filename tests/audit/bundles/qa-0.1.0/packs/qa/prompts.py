"""Templates, and the messages that they make of a row."""

import re
from typing import TypeGuard

from common import Fatal, Json, as_text, parse_json
from records import Record
from settings import Settings

# Only braces around a name are special, so that JSON in a prompt needs no escaping.
PLACEHOLDER = re.compile(r"\{\{(\w[\w .-]*)\}\}|\{(\w[\w .-]*)\}")
ROLES = ("system", "developer", "user", "assistant")
TURNS_FORM = f"must be a list of {{role, content}}, each role one of {', '.join(ROLES)}"


class Template:
    """`{name}` stands for a column, and `{{name}}` for the text {name}. Values are never searched again."""

    def __init__(self, text: str, parameter: str) -> None:
        self._text, self._parameter = text, parameter
        self.columns = [name for _, name in PLACEHOLDER.findall(text) if name]

    def fill(self, record: Record) -> str:
        def replace(match: re.Match[str]) -> str:
            return as_text(record.value(match[2], self._parameter)) if match[2] else match[0][1:-1]

        return PLACEHOLDER.sub(replace, self._text)


class Conversation:
    """The system prompt, the plan's turns, the row's own turns, and last the prompt."""

    def __init__(self, settings: Settings) -> None:
        if not _are_turns(settings.turns):
            raise Fatal(f"turns {TURNS_FORM}")
        self._opening = [
            (turn["role"], Template(as_text(turn["content"]), "turns")) for turn in settings.turns
        ]
        if settings.system_prompt:
            self._opening.insert(0, ("system", Template(settings.system_prompt, "system_prompt")))
        self._turns_column = settings.turns_column
        self._prompt = Template(settings.prompt, "prompt")
        self.columns = [name for _, template in self._opening for name in template.columns]
        self.columns += [*self._prompt.columns, *filter(None, [self._turns_column])]
        if not self.columns:
            raise Fatal("the prompt names no column, so every item would be the same; write one as {name}")

    def messages(self, record: Record) -> list[Json]:
        if all(record.get(column) == "" for column in self.columns):
            raise record.fault(f"there is nothing to ask: {self.columns[-1]!r} is empty")
        opening = [{"role": role, "content": template.fill(record)} for role, template in self._opening]
        return [*opening, *self._own_turns(record), {"role": "user", "content": self._prompt.fill(record)}]

    def _own_turns(self, record: Record) -> list[Json]:
        if not self._turns_column:
            return []
        turns = record.value(self._turns_column, "turns_column") or []
        try:
            turns = parse_json(turns) if isinstance(turns, str) else turns
        except (ValueError, RecursionError):
            turns = None
        if not _are_turns(turns):
            raise record.fault(f"{self._turns_column!r} {TURNS_FORM}")
        return [{"role": turn["role"], "content": as_text(turn["content"])} for turn in turns]


def _are_turns(turns: object) -> TypeGuard[list[Json]]:
    return isinstance(turns, list) and all(
        isinstance(turn, dict)
        and turn.keys() == {"role", "content"}
        and turn["role"] in ROLES
        and turn["content"] is not None
        for turn in turns
    )
