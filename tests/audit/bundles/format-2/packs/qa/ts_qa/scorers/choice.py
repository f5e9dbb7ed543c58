"""`choice`: the one choice that the reply gives is the target."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec.structs import replace

from ts_qa.answers import choice_rules
from ts_qa.answers.choices import Choices
from ts_qa.answers.wrapping import core, layers, plain
from ts_qa.check import Check
from ts_qa.inputs import Inputs
from ts_qa.item import Item, letter
from ts_qa.records import Message, Reply
from ts_qa.scorers.base import Said, Verdict
from ts_qa.scorers.targets import TextScorer, tidy
from ts_qa.values import Mistake, shorten

MAX_CHOICES = 1000
MAX_CHOICE_CHARACTERS = 10_000
INDEX = re.compile(r"\d{1,4}(?:\.0)?")
INDEX_REMEDY = "if it is an index into them, add `target_index_from: 0` (or 1)"
SHORT_REPLY = 100
_read_again = lru_cache(4 * MAX_CHOICES)(choice_rules.read)
"""A model words its short replies in few ways."""


class Scorer(TextScorer):
    takes = (*TextScorer.takes, "choices", "target_index_from")
    gives_label = True

    def __init__(self, check: Check, inputs: Inputs) -> None:
        super().__init__(check, inputs)
        self._listed = [tidy(choice) for choice in check.choices or ()]
        self._key = lru_cache(4 * MAX_CHOICES)(lambda text: plain(core(text), self.case_sensitive))
        self._by_key: dict[str, str] = {}
        # Whether some row's target can only be its option's text. Then one such as "A" is a text too.
        self._targets_are_texts = False
        self._most_options = 0
        self._numbers_in_every_prompt: set[str] | None = None
        if check.choices is not None:
            self._choose_among(self._listed, "it has")

    def _choose_among(self, choices: Iterable[str], found: str) -> None:
        self._by_key = {self._key(choice): choice for choice in sorted(choices, reverse=True)}
        count = len(self._by_key)
        if not 2 <= count <= MAX_CHOICES or not all(
            0 < len(key) <= MAX_CHOICE_CHARACTERS for key in self._by_key
        ):
            limits = f"2 to {MAX_CHOICES:,} texts, none empty or over {MAX_CHOICE_CHARACTERS:,} characters"
            raise Mistake(f"choices must list {limits}; {found} {count:,}", "choices")
        self._choices = Choices(
            {core(choice): choice for choice in self._by_key.values()}, self.case_sensitive
        )

    def admit(self, item: Item, messages: Sequence[Message]) -> None:
        super().admit(item, messages)
        self._most_options = max(self._most_options, len(item.options))
        if item.options or self._listed:
            self.targets(item)
            given = super().targets(item) if item.options and self.check.target_index_from is None else []
            self._targets_are_texts |= any(core(target).upper() not in _letters(item) for target in given)
            return
        if self.check.target_index_from is not None:
            raise Mistake("target_index_from needs choices or choices_column", "target_index_from")
        for target in super().targets(item):
            key = self._key(target)
            self._by_key[key] = min(target, self._by_key.get(key, target))
        if self._numbers_in_every_prompt != set():
            numbers = set(re.findall(r"\d+", " ".join(message.text for message in messages)))
            self._numbers_in_every_prompt = numbers & (self._numbers_in_every_prompt or numbers)

    def prepare(self) -> None:
        if self._listed or not self._by_key:
            return
        self._choose_among(list(self._by_key.values()), "without it, the targets give")
        if all(key.isdecimal() and len(key) < 3 for key in self._by_key):
            lowest, *_, highest = sorted(self._by_key, key=int)
            if int(lowest) <= 1 and not {lowest, highest} <= (self._numbers_in_every_prompt or set()):
                raise Mistake(
                    f"the targets are the numbers {lowest} to {highest}, which the prompt does not offer. "
                    "If they are indexes, give `target_index_from` with `choices` or `choices_column`; "
                    "if the model is to answer with them, list them in `choices`",
                    "target_column",
                )

    def classes(self) -> list[str]:
        return sorted({*self._listed, *self._by_key.values(), *map(letter, range(self._most_options))})

    def targets(self, item: Item) -> list[str]:
        """Each as the choices spell it. With the row's own options, that is its letter."""
        return [choice for target in super().targets(item) for choice in self._meant(item, target)]

    def _meant(self, item: Item, target: str) -> list[str]:
        choices = _letters(item) if item.options else self._listed
        if (first := self.check.target_index_from) is not None:
            if not (INDEX.fullmatch(target) and 0 <= (index := int(float(target)) - first) < len(choices)):
                span = f"from {first} to {len(choices) - 1 + first}"
                raise item.mistake(f"the target {shorten(target, 60)!r} is not an index {span}")
            return [choices[index]]
        key = self._key(target)
        if item.options:
            by_letter = [letter for letter in choices if letter == key.upper()]
            by_text = [
                letter
                for letter, text in zip(choices, item.options, strict=True)
                if self._key(tidy(text)) == key
            ]
            found = (by_text or by_letter) if self._targets_are_texts else (by_letter or by_text)
        else:
            found = [self._by_key[key]] if key in self._by_key else []
        if not found:
            remedy = f"; {INDEX_REMEDY}" if INDEX.fullmatch(target) else ""
            raise item.mistake(f"the target {shorten(target, 60)!r} is not among the choices{remedy}")
        return found

    def compare(self, said: Said, targets: list[str], item: Item, reply: Reply) -> Verdict:
        if not item.options and len(said.text) <= MAX_CHOICE_CHARACTERS:
            for span in layers(said.text):
                if choice := self._by_key.get(plain(said.text[slice(*span)], self.case_sensitive)):
                    return replace(said.verdict(choice in targets, "whole", span), chosen=choice)
        choices = self._own_choices(item) if item.options else self._choices
        read = _read_again if not item.options and len(said.text) <= SHORT_REPLY else choice_rules.read
        rule, found = read(choices, said.text, reply.cut_off and not self.pattern)
        if not found:
            return self.no_answer(reply, rule)
        span = found.start, found.start + 1 if found.letter else found.end
        return replace(said.verdict(found.value in targets, rule, span), chosen=found.value)

    def _own_choices(self, item: Item) -> Choices:
        letters = _letters(item)
        texts = [core(tidy(option)) for option in item.options]
        copies = Counter(plain(text, self.case_sensitive) for text in texts)
        spellings = {
            text: letter
            for letter, text in zip(letters, texts, strict=True)
            if text and copies[plain(text, self.case_sensitive)] == 1 and text.upper() not in letters
        }
        return Choices(spellings | {letter: letter for letter in letters}, self.case_sensitive)


def _letters(item: Item) -> list[str]:
    return list(map(letter, range(len(item.options))))
