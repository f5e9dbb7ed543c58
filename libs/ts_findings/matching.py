"""Match the exchanges in a bundle's traces to the lines of a witness's log, one to one."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from ts_format import witness

if TYPE_CHECKING:
    from ts_findings.finding import RowKey
    from ts_format.records.witness import Answered
    from ts_qa.steps import Answer, Ask
    from ts_qa.trace import Exchange

NO_ANSWER_STATUSES = frozenset([*range(300, 400), 401, 402, 404, 405, 407, 408, 409, 429, *range(500, 600)])
"""Any other can carry an answer: a refusal by a content filter comes as a 400."""
ANY_REPLY = ""


class Matched(NamedTuple):
    """`unlogged` has a row for each exchange that took no line.

    `surplus` counts the replies that are left over, by the row whose request they answer.
    `unmatched` counts the replies to requests that no row made.
    """

    exchanges: int
    unlogged: list[RowKey]
    surplus: Counter[RowKey]
    unmatched: int
    undelivered: int


class Claims:
    """What the traces say went through one witness.

    `blanked` rows rest on a body that was changed. `respelt` rows made the planned request, but in another
    order or spelling than ours: a way to ask again under a hash that no row has.
    """

    def __init__(self) -> None:
        self.blanked: set[RowKey] = set()
        self.respelt: set[RowKey] = set()
        self._rows: dict[str, RowKey] = {}
        self._wanted: dict[tuple[str, int, str | None], int] = {}

    def add(self, row: RowKey, ask: Ask, answer: Answer, counts: bool) -> None:
        target, purpose = witness.target(ask.system.url), ask.purpose()
        for exchange in answer.exchanges:
            request = witness.request_hash(target, purpose, ask.as_sent(exchange))
            is_used = counts and exchange is answer.exchanges[-1]
            planned = ask.system.encode(ask.question, exchange.without)
            is_as_planned = witness.canonical(bytes(exchange.request)) == planned
            # Otherwise a whole rehearsal could be put down as failed tries of one row.
            if not (is_used or is_as_planned):
                continue
            self._rows[request] = row
            if exchange.status is None:
                continue
            if not is_used and _could_be_answer(ask, exchange):
                continue  # it was passed over for a later one, so its line is surplus
            if is_used and exchange.blanked:
                self.blanked.add(row)
            if is_used and not is_as_planned:
                self.respelt.add(row)
            claim = request, exchange.status, ANY_REPLY if exchange.blanked else _reply_hash(exchange)
            self._wanted[claim] = self._wanted.get(claim, 0) + 1

    def match(self, replies: Iterable[tuple[str, Answered]]) -> Matched:
        """Memory grows with the bundle, and not with the log."""
        wanted, rows = self._wanted, self._rows
        exchanges, unmatched, undelivered = sum(wanted.values()), 0, 0
        surplus: Counter[RowKey] = Counter()
        for request, line in replies:
            if not line.delivered:
                undelivered += 1
            elif (left := wanted.get(claim := (request, line.status, line.reply))) or (
                left := wanted.get(claim := (request, line.status, ANY_REPLY))
            ):
                wanted[claim] = left - 1
            elif line.status in NO_ANSWER_STATUSES:
                pass
            elif request in rows:
                surplus[rows[request]] += 1
            else:
                unmatched += 1
        unlogged = [rows[claim[0]] for claim, left in wanted.items() for _ in range(left)]
        return Matched(exchanges, unlogged, surplus, unmatched, undelivered)


class Traffic:
    """Sees every question as the rows are derived. All but `reusing`, which has packs, is by witness."""

    def __init__(self) -> None:
        self.claims: defaultdict[str, Claims] = defaultdict(Claims)
        self.urls: defaultdict[str, set[str]] = defaultdict(set)
        self.reusing: set[str] = set()

    def see(self, row: RowKey, ask: Ask, answer: Answer, counts: bool) -> None:
        if any(exchange.reused for exchange in answer.exchanges):
            self.reusing.add(row[0])
        elif url := ask.system.witness:
            self.urls[url].add(ask.system.url)
            self.claims[url].add(row, ask, answer, counts)


def _could_be_answer(ask: Ask, exchange: Exchange) -> bool:
    if exchange.status in NO_ANSWER_STATUSES:
        return False
    if exchange.blanked:
        return True  # what it said cannot be checked
    from ts_qa.system import Failure

    said = ask.system.read(exchange)
    return not isinstance(said, Failure) or ((exchange.status or 0) < 300 and said.action != "retry")


def _reply_hash(exchange: Exchange) -> str | None:
    """None unless the body is kept as qa keeps one. Otherwise one body could be hashed and another read."""
    if exchange.text is None and exchange.base64 is None and exchange.body:
        return witness.reply_hash(bytes(exchange.body))
    try:
        (again := exchange.again()).keep_body(received := exchange.received())
    except ValueError:
        return None
    is_same = not exchange.body and (again.text, again.base64) == (exchange.text, exchange.base64)
    return witness.reply_hash(received) if is_same else None
