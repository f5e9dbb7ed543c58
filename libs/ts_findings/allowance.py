"""A bound on the work that a bundle can cause, since its patterns and schemas may be made to be slow."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

AT_FIRST_S = 5
FOR_AN_ITEM_S = 0.003
FOR_A_BYTE_S = 2e-6
"""Each is more than ten times what honest bundles take."""


class Exhausted(BaseException):
    """Raised wherever the work then is, so no handler of ordinary errors may take it for one of those."""


class Allowance:
    """Seconds of CPU, which grow with what has been got through. One serves a whole bundle."""

    def __init__(self) -> None:
        self._left: float = AT_FIRST_S

    def earn(self, size: int) -> None:
        self._left += FOR_AN_ITEM_S + FOR_A_BYTE_S * size

    @contextmanager
    def spending(self) -> Iterator[None]:
        start = time.process_time()

        def look(*_: object) -> None:
            if time.process_time() - start > self._left:
                signal.setitimer(signal.ITIMER_PROF, 0)
                raise Exhausted

        if self._left <= 0:
            raise Exhausted
        before = signal.signal(signal.SIGPROF, look)
        signal.setitimer(signal.ITIMER_PROF, 0.25, 0.25)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, before)
            self._left -= time.process_time() - start
