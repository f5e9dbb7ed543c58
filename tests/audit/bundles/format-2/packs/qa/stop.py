"""When a unit stops asking: nothing succeeds, what succeeds cannot be scored, or the budget is spent."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Coroutine

from ts_qa.rows import ItemResult
from ts_qa.steps import Answer
from ts_qa.system import JUDGE, UNDER_TEST, Failure
from ts_qa.values import shorten

FIRST_STREAK = 20
FIRST_REPLIES, UNREADABLE = 20, 18
LAST_ITEMS = {
    r"(?i)\b(credits?|quota|budget|billing|balance|funds|(spend(ing)?|usage) limit)\b": 2,
    r"^HTTP (429|5\d\d)": 5,
}
"""At the end no other items can tell spent credit or an outage from an item's own fault. Its message must."""
INTENDED = "if that is intended, go on with `ts-run --as-intended`"


class Stop(Exception):
    """The message is the unit's last word to the user. `answer` has the tries of the step that met it.

    Requests in flight have been paid for, so they are waited for, unless `grace_s` limits that.
    """

    def __init__(self, message: str, grace_s: float | None = None) -> None:
        super().__init__(message)
        self.grace_s = grace_s
        self.answer: Answer | None = None


class Stopping:
    """Once it has begun, an item that has had a reply is finished, and no other sends anything more."""

    def __init__(self) -> None:
        self.cause: Stop | None = None
        """None while nothing has gone wrong and no item has been left undone."""
        self._begun: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def has_begun(self) -> bool:
        return self._begun.done()

    def begin(self, cause: Stop | None = None) -> None:
        self.cause = self.cause or cause
        if not self.has_begun:
            self._begun.set_result(None)

    def leave_undone(self) -> Stop:
        self.cause = self.cause or Stop("stopped, since the budget is spent")
        return self.cause

    async def wait(self, waiting: Coroutine[None, None, None]) -> bool:
        """False if the unit began to stop first."""
        task = asyncio.create_task(waiting)
        try:
            await asyncio.wait([task, self._begun], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                task.result()
        finally:
            task.cancel()
        return not self.has_begun


class History:
    """How one system has fared. `streak` has the error of each item that was begun since its last success
    and has failed. `only_fails` is None until this attempt has had a success or a failure that counts.
    """

    def __init__(self, has_replied: bool) -> None:
        self.has_replied = has_replied
        self.only_fails: bool | None = None
        self.is_suspect = False
        self.last_success = -1
        self.streak: dict[int, str] = {}
        self.example = ""


class Watch:
    """Sees each item's result, with the item's number in the order of asking.

    An item that failed in an earlier attempt proves nothing by failing again, so it is in no streak. Nor
    does it show that the cause was its own, unless `has_finished`: the unit once finished with that failure.
    """

    def __init__(self, *, resumed: bool, has_finished: bool, as_intended: bool) -> None:
        self._has_finished, self._as_intended = has_finished, as_intended
        self._histories: dict[str, History] = defaultdict(lambda: History(resumed))
        self._longest_streak = FIRST_STREAK
        self._replies = 0
        self._unreadable: Counter[str] = Counter()

    def see(self, number: int, result: ItemResult, *, failed_before: bool) -> None:
        if "reused" in result.row.get("cost", ()) and result.summary["reply"]:
            self._histories[UNDER_TEST].has_replied = True
        for role, failure in result.asked.items():
            history = self._histories[role]
            if failure:
                whose = "the judge of item" if role == JUDGE else "item"
                history.example = f"{whose} {shorten(result.row['item_id'], 60)}: {failure.message}"
                if history.only_fails is None and not (failed_before and self._has_finished):
                    history.only_fails = True
                if not failed_before:
                    self._count_failure(history, number, failure)
            else:
                history.only_fails = False
                history.has_replied, history.last_success = True, max(history.last_success, number)
                history.streak = {other: cause for other, cause in history.streak.items() if other > number}
        if result.asked and not any(result.asked.values()) and not failed_before:
            self._count_reply(result)

    def _count_failure(self, history: History, number: int, failure: Failure) -> None:
        if self._as_intended and not history.has_replied:
            return
        history.is_suspect |= failure.action == "suspect"
        if number > history.last_success:
            history.streak[number] = failure.message

    def _count_reply(self, result: ItemResult) -> None:
        self._replies += 1
        if self._as_intended or self._replies > FIRST_REPLIES:
            return
        for check, text in result.unreadable.items():
            self._unreadable[check] += 1
            if self._unreadable[check] == UNREADABLE:
                found = f"the check {check} could not read {UNREADABLE} of the first {self._replies} replies"
                example = f"item {shorten(result.row['item_id'], 60)}: {shorten(text)!r}"
                raise Stop(f"{found}; mend the prompt or the check, or {INTENDED}\n{example}")

    def failing(self) -> History | None:
        """The history of a system whose failures are unlikely to be the items' own."""
        for history in self._histories.values():
            if history.is_suspect and not history.has_replied:
                return history
            if len(history.streak) >= self._longest_streak:
                causes = Counter(message.partition(": ")[0] for message in history.streak.values())
                if max(causes.values()) >= self._longest_streak:
                    return history
        return None

    def end_streak(self) -> None:
        """Call it once items from elsewhere in the data set have been tried."""
        if history := self.failing():
            remedy = "run again once that is mended" + ("" if history.has_replied else f", or {INTENDED}")
            raise Stop(f"{len(history.streak)} item(s) in a row have failed; {remedy}\n{history.example}")
        self._longest_streak *= 2  # so that a long stretch of bad rows is not interrupted again and again

    def finish(self) -> None:
        if self._as_intended:
            return
        for history in self._histories.values():
            if history.only_fails:
                found = f"every item has failed; {INTENDED}"
                if history.has_replied:
                    found = (
                        "every item that was left has failed; run again once the cause is mended, or if it "
                        "lies in those items, finish with `ts-run --as-intended`"
                    )
                raise Stop(f"{found}\n{history.example}")
            for sign, fewest in LAST_ITEMS.items():
                alike = sum(bool(re.search(sign, message)) for message in history.streak.values())
                if alike >= fewest and 2 * alike > len(history.streak):
                    found = f"the last {len(history.streak)} items have failed; run again once that is mended"
                    raise Stop(f"{found}, or {INTENDED}\n{history.example}")
