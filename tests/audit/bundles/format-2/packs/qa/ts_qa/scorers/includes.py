"""`includes`: the reply holds the target, and not as part of a longer word or number."""

from ts_qa.answers import words
from ts_qa.answers.wrapping import plain
from ts_qa.item import Item
from ts_qa.records import Reply
from ts_qa.scorers.base import Said, Verdict
from ts_qa.scorers.targets import TextScorer

FEW = 20


class Scorer(TextScorer):
    def compare(self, said: Said, targets: list[str], item: Item, reply: Reply) -> Verdict:
        text = plain(said.text, self.case_sensitive)
        sought = [plain(target, self.case_sensitive) for target in targets]
        if len(sought) > FEW and len(text) * len(sought) < 1e9:
            # Each word is then sought once, and in a text that has each of its own words once.
            vocabulary = " ".join(set(text.split()))
            sought = [target for target in sought if target.rpartition(" ")[2] in vocabulary]
        found = words.occurrences(text, sought, words.Effort())
        right = any(words.stands_alone(text, at, at + len(target)) for at, target in found)
        return said.verdict(right, "anywhere")
