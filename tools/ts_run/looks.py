"""How far a run with `stop_early` has to go. It follows from the attempts alone, so nothing else is kept."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import compress, cycle

from ts_format import reader
from ts_format.records.looks import Look, Looks, PackSize
from ts_grading import looks as rules
from ts_grading import priors
from ts_run.merge import ledger
from ts_run.merge.listing import Listing
from ts_run.merge.rows import MergedRows
from ts_run.units import FrozenRun, Histories


class LookTaker:
    """Sets the run's `share`. `finished` is there once no further look is needed."""

    def __init__(self, run: FrozenRun, prior: str | None, say: Callable[[str], None]) -> None:
        self._run, self.say = run, say
        stored = reader.Run(run.path)
        stored.lock = run.lock
        self._prior = priors.for_grading(stored, prior)
        self._attempts: list[int] = []
        self._taken: dict[Hashable, Look] = {}
        self.finished: Looks | None = None

    def catch_up(self) -> None:
        """Take every look that the units have reached. Retried errors may have changed an earlier one."""
        run = self._run
        histories = run.histories(run.units)
        if (attempts := [len(history.attempts) for _, history in histories]) == self._attempts:
            return
        self._attempts, self.finished = attempts, None
        if reached := min(history.reached for _, history in histories):
            self._take_looks(histories, reached)
        else:
            # No pack has more groups than items, so a small one is spared a look that would be skipped.
            most = (pack.items or (pack.data.rows if pack.data else 1 << 62) for pack in run.lock.packs)
            run.share = rules.shares_for(most)[0]

    def _take_looks(self, histories: Histories, reached: float) -> None:
        run, packs = self._run, list(ledger.by_pack(histories))
        ledger.check_unchanged(run, histories)
        listings = [Listing.of(run, units) for units in packs]
        sizes = [PackSize(pack_id=it.pack.id, items=len(it.items), groups=len(it.groups)) for it in listings]
        shares = rules.shares_for(size.groups for size in sizes)
        taken: list[Look] = []
        with ExitStack() as cleanup:
            rows = [
                cleanup.enter_context(ledger.pack_rows(run, units, listing.due_at(reached), traces=False))
                for units, listing in zip(packs, listings, strict=True)
            ]
            for share in shares:
                run.share = share
                if share > reached:
                    return
                lines = partial(_lines, listings, rows, reached, share)
                if (key := (share, _digest(lines()), *listings)) not in self._taken:
                    not_due = {it.pack.id: it.others(it.due_at(share)) for it in listings}
                    at_look = rules.RunAtLook(run.path, run.lock, sizes, share, lines, not_due)
                    self._taken[key] = look = rules.take(at_look, self._prior)
                    self.say(f"look {len(taken) + 1} of {len(shares)}, at {_in_words(look, sizes)}")
                taken.append(self._taken[key])
                if taken[-1].settled:
                    break
        self.finished = Looks(shares=shares, packs=sizes, looks=taken)


def _lines(listings: list[Listing], rows: list[MergedRows], reached: float, share: float) -> Iterator[bytes]:
    """The rows of one look, out of those that were merged for a later one."""
    for listing, merged in zip(listings, rows, strict=True):
        due = listing.due_at(share)
        is_due = cycle([each in due for each in sorted(listing.due_at(reached))])
        yield from filter(None, (b"".join(compress(lines, is_due)) for lines in merged.batches()))


def _digest(blocks: Iterator[bytes]) -> bytes:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.digest()


def _in_words(look: Look, sizes: list[PackSize]) -> str:
    waiting = ", ".join(grade.id for grade in look.grades if not grade.settled) or "every grade"
    result = "every grade is settled" if look.settled else f"not settled: {waiting}"
    return f"{sum(look.items.values()):,} of {sum(size.items for size in sizes):,} items: {result}"
