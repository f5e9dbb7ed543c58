"""Where did the replies come from: which model, which run, and after how many tries?"""

import re
from collections import Counter

import msgspec

from ts_figures.wording import count
from ts_findings.finding import Found, RowKey, Suspicion
from ts_findings.qa.pack import QaPack
from ts_findings.qa.replay import Replayed
from ts_format import layout
from ts_format.records.row import MAX_TRACE_BYTES
from ts_format.records.run import Attempt
from ts_qa import trace
from ts_qa.records import Reply
from ts_qa.trace import Exchange

TELLING_ID = 20
"""Characters. Some servers number their replies at random from 0 to 999."""
AS_A_RULE = 0.75
NOT_SPELT = re.compile(rb"[^0-9A-Za-z]")


class _Numbered(msgspec.Struct, rename={"response_id": "responseId"}):
    id: str = ""
    response_id: str = ""


DECODE_NUMBERED = msgspec.json.Decoder(_Numbered).decode


class _Started(msgspec.Struct):
    replicate: int


class _Seen(msgspec.Struct):
    """`models` counts the replies in each role by the name that they carry."""

    models: dict[str, Counter[str]]
    retried: set[RowKey] = set()
    reused: list[RowKey] = []
    unused: list[RowKey] = []
    offline: list[RowKey] = []
    misspelt: list[RowKey] = []
    spelt: int = 0
    without: dict[RowKey, set[tuple[str, str]]] = {}
    refused: set[tuple[str, str]] = set()
    by_id: dict[int, list[tuple[RowKey, int]]] = {}


class Origins:
    def __init__(self, pack: QaPack) -> None:
        self._pack = pack
        self.seen = _Seen({role: Counter() for role in pack.systems})
        self._earlier = self._earlier_questions()
        self._offline_attempts = {(each.unit, each.attempt) for each in pack.attempts if _is_offline(each)}

    def _earlier_questions(self) -> set[tuple[int, str]]:
        """What the run named by `reuse` had a reply to, since the mark on a reused row can be taken off."""
        found, inputs, replicates = set(), self._pack.inputs, {}
        for name in inputs.files(self._pack.settings.reuse) if self._pack.settings.reuse else ():
            folder, within, _ = name.partition(f"/{layout.OUTPUT}/traces/")
            try:
                if within and folder not in replicates:
                    started = self._read(f"{folder}/{layout.STARTED}")
                    replicates[folder] = msgspec.json.decode(started, type=_Started).replicate
                for exchange in trace.decode(self._read(name)).exchanges if within else ():
                    if exchange.step == "turn 1" and exchange.status == 200:
                        found.add((replicates[folder], exchange.question_sha256))
            except (ValueError, AttributeError):
                continue
        return found

    def _read(self, name: str) -> bytes:
        if not self._pack.inputs.exists(name):
            return b""
        with self._pack.inputs.open(name) as file:
            return file.read(MAX_TRACE_BYTES)

    def see_tries(self, key: RowKey, replayed: Replayed, *, counts: bool) -> None:
        """A field may be left out once the endpoint has refused it, for whichever item."""
        for ask, (tries, _) in replayed.asked:
            role = ask.system.role
            for exchange in tries:
                if name := ask.system.refused_option(ask.question, exchange):
                    self.seen.refused.add((role, name))
            if counts and tries and tries[-1].without and not tries[-1].reused:
                self.seen.without.setdefault(key, set()).update((role, name) for name in tries[-1].without)

    def see(self, key: RowKey, replayed: Replayed, attempt: Attempt) -> None:
        is_reused = (
            bool(self._pack.settings.rescore) or (key[1], replayed.asked[0][0].sha256) in self._earlier
        )
        for ask, (tries, said) in replayed.asked:
            for exchange in tries:
                is_reused |= exchange.reused
            # A prompt that a filter stopped reached no model.
            if isinstance(said, Reply) and (said.model or not said.blocked):
                self.seen.models[ask.system.role][said.model] += 1
        if replayed.result.row["outcome"]["retried"]:
            self.seen.retried.add(key)
        if replayed.unused:
            self.seen.unused.append(key)
        if is_reused:
            self.seen.reused.append(key)
        elif reply := replayed.reply:
            ask, answer = replayed.last_turn
            if ask.system.url and (attempt.unit, attempt.attempt) in self._offline_attempts:
                self.seen.offline.append(key)
            self._see_body(key, reply, answer.exchanges[-1], ask.sha256)

    def _see_body(self, key: RowKey, reply: Reply, exchange: Exchange, question: str) -> None:
        """A reply that was edited, or copied from another item, often keeps the marks of what it was."""
        if reply.tokens and reply.text.isascii():
            tokens, text = b"".join(piece for piece, _ in reply.tokens), reply.text.encode()
            if text in tokens or NOT_SPELT.sub(b"", text) in NOT_SPELT.sub(b"", tokens):
                self.seen.spelt += 1
            else:
                self.seen.misspelt.append(key)
        try:
            numbered = DECODE_NUMBERED(exchange.body)
        except (ValueError, RecursionError):
            return
        if len(own := numbered.id or numbered.response_id) >= TELLING_ID:
            self.seen.by_id.setdefault(hash(own), []).append((key, hash((key[1], question))))

    def findings(self) -> Found:
        """A server that never keeps to a rule has broken none, so only exceptions are suspect."""
        # A cache rightly gives two copies of a question one reply.
        shared = [each for each in self.seen.by_id.values() if len({question for _, question in each}) > 1]
        has_ids = len(self.seen.by_id) >= AS_A_RULE * sum(map(len, self.seen.by_id.values()))
        spells = self.seen.spelt >= AS_A_RULE * (self.seen.spelt + len(self.seen.misspelt))
        copied = [key for each in shared for key, _ in each] if has_ids else []
        altered = [key for key, without in self.seen.without.items() if without - self.seen.refused]
        for code, rows, what in (
            ("other_request", altered, "the request lacks a field that the endpoint had never refused"),
            ("replies_discarded", self.seen.unused, "a reply came that was not scored"),
            (
                "replies_edited",
                self.seen.misspelt * spells,
                "the reply is not the text that its own tokens spell",
            ),
            ("replies_edited", copied, "the reply has the serial number of another"),
            ("no_connection", self.seen.offline, "there is a reply, although the run reached no server"),
        ):
            if rows:
                said = (
                    f"For {count(len(rows), 'row')} of {self._pack.id}, such as item {rows[0][2]!r}, {what}"
                )
                yield Suspicion(code, f"{said}. Counting those as missing", missing=rows)
        if self.seen.reused:
            yield reused(self._pack.id, self.seen.reused)


def reused(pack_id: str, rows: list[RowKey]) -> Suspicion:
    said = (
        f"For {count(len(rows), 'row')} of {pack_id}, the reply is from an earlier run, so the plan and its "
        "scoring could have been chosen to suit it. Counting those as missing"
    )
    return Suspicion("replies_reused", said, layout.LOCK, rows)


def _is_offline(attempt: Attempt) -> bool:
    """All that a contained pack sends passes the gate."""
    is_watched = attempt.ending == "succeeded" and attempt.containment.runtime != "uncontained"
    return is_watched and not any(contact.allowed for contact in attempt.contacts)
