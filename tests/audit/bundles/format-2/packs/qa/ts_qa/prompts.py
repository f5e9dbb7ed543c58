"""From an item to all that it asks: its messages, its tools and its follow-ups."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ts_qa.images import Images
from ts_qa.inputs import Inputs
from ts_qa.item import Item, unpacked
from ts_qa.openai_form import Turn, read_tools, read_turns
from ts_qa.records import Image, Message, Prompt
from ts_qa.settings import Settings
from ts_qa.templates import OPTIONS, Template
from ts_qa.values import Json, Mistake, as_text

T = TypeVar("T")


class Prompts:
    """The system prompt, the plan's turns, the row's own turns, and last the prompt with its images."""

    def __init__(self, settings: Settings, inputs: Inputs) -> None:
        self._settings = settings
        self._files = Images(inputs)
        self._opening = [
            (turn, Template(turn.text, "turns"), [Template(path, "turns") for path in turn.images])
            for turn in _parameter(read_turns, settings.turns, "turns")
        ]
        if system := settings.system_prompt:
            self._opening.insert(
                0, (Turn("system", system, [], (), ""), Template(system, "system_prompt"), [])
            )
        self._prompt = Template(settings.prompt, "prompt") if settings.prompt else None
        if not self._prompt and (settings.images or not settings.turns_column):
            raise Mistake("the pack needs the parameter 'prompt'", "prompt")
        self._images = [Template(path, "images") for path in settings.images]
        self._tools = _parameter(read_tools, settings.tools, "tools")
        self._follow_ups = [Template(text, "follow_ups") for text in settings.follow_ups]

        templates = [part for _, text, paths in self._opening for part in (text, *paths)]
        templates += filter(None, [*self._images, self._prompt])
        self._asking = [column for template in templates for column in template.columns]
        self._asking += filter(None, [settings.turns_column])
        later = [column for template in self._follow_ups for column in template.columns]
        later += filter(None, [settings.tools_column, settings.follow_ups_column])
        self.columns = list(dict.fromkeys(self._asking + later))
        if settings.choices_column:
            self._asking = [column for column in self._asking if column != OPTIONS]

    def prompt(self, item: Item) -> Prompt:
        if self._asking and all(item.get(column) == "" for column in self._asking):
            raise item.mistake(f"there is nothing to ask: {self._asking[-1]!r} is empty")
        messages = [
            self._message(item, turn, text.fill(item), list(_paths(paths, item)))
            for turn, text, paths in self._opening
        ]
        if column := self._settings.turns_column:
            turns = _cell(read_turns, item.value(column, "turns_column"), item, column)
            messages += (self._message(item, turn, turn.text, turn.images) for turn in turns)
        if self._prompt:
            images = self._find(item, list(_paths(self._images, item))) if self._images else ()
            messages.append(Message("user", self._prompt.fill(item), images))
        elif not messages or messages[-1].role not in ("user", "tool"):
            raise item.mistake(f"{column!r} must end with the user's message, since the plan has no prompt")
        return Prompt(messages, self._tools_of(item), self._follow_ups_of(item))

    def _message(self, item: Item, turn: Turn, text: str, paths: list[str]) -> Message:
        return Message(turn.role, text, self._find(item, paths), turn.tool_calls, turn.tool_call_id)

    def _find(self, item: Item, paths: list[str]) -> tuple[Image, ...]:
        try:
            return tuple(map(self._files.find, paths))
        except Mistake as mistake:
            raise item.mistake(str(mistake)) from None

    def _tools_of(self, item: Item) -> list[Json]:
        if not (column := self._settings.tools_column):
            return self._tools
        own = _cell(read_tools, item.get(column), item, column)
        return _cell(read_tools, self._tools + own, item, column) if self._tools else own

    def _follow_ups_of(self, item: Item) -> list[str]:
        texts = [template.fill(item) for template in self._follow_ups]
        if column := self._settings.follow_ups_column:
            own = unpacked(item.get(column)) or []
            texts += own if isinstance(own, list) else [own]
        if texts and not all(isinstance(text, str) and text.strip() for text in texts):
            raise item.mistake("each follow-up must be a text, and not empty")
        return texts


def _parameter(read: Callable[[Any], T], given: object, name: str) -> T:
    try:
        return read(given)
    except Mistake as mistake:
        raise Mistake(f"{name} {mistake}", name) from None


def _cell(read: Callable[[Any], T], given: object, item: Item, column: str) -> T:
    try:
        return read(unpacked(given) or [])
    except Mistake as mistake:
        raise item.mistake(f"{column!r} {mistake}") from None


def _paths(templates: list[Template], item: Item) -> Iterator[str]:
    """An empty cell gives no image, and a list gives one for each of its entries."""
    for template in templates:
        cells = {column: unpacked(item.get(column)) for column in template.columns}
        if cells and all(cell in (None, "", []) for cell in cells.values()):
            continue
        column = next((name for name, cell in cells.items() if isinstance(cell, list)), None)
        if column is None:
            yield template.fill(item)
        else:
            yield from (template.fill(item, {column: as_text(entry)}) for entry in cells[column])
