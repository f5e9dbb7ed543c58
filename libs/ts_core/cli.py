"""The command line of every tool. A tool's docstring is both its help and its option table."""

import atexit
import errno
import getopt
import io
import math
import os
import re
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn, overload

from ts_core import __version__
from ts_core.problems import Problem, Refusal, from_os_error, suggestion

OPTION_LINE = re.compile(r"^ {2,6}(?:(-\w), )?(--[a-z][\w-]*)( \S+)?(?: {2}|$)", re.MULTILINE)
# Controls, and what reorders, breaks or hides text. The joiners that Hindi and Persian need are not here.
CONTROL = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e007f]"
)
# One that the caller ignores stays ignored, as under nohup.
STOP_SIGNALS = [
    number
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    if signal.getsignal(number) != signal.SIG_IGN
]


class Misuse(Exception):
    """The command line itself is wrong."""


class Terminated(KeyboardInterrupt):
    """One of STOP_SIGNALS, raised like Ctrl-C so that the same cleanup runs."""

    last: int | None = None

    def __init__(self, number: int = signal.SIGTERM) -> None:
        Terminated.last = number


def misuse(message: str) -> NoReturn:
    raise Misuse(message)


class Args:
    """Operands, and options by their long names."""

    def __init__(self, options: dict[str, list[str]], operands: list[str]) -> None:
        self._options = options
        self.operands = operands

    def flag(self, name: str) -> bool:
        return name in self._options

    def values(self, name: str) -> list[str]:
        return self._options.get(name, [])

    @overload
    def value(self, name: str) -> str | None: ...
    @overload
    def value(self, name: str, default: str) -> str: ...
    def value(self, name: str, default: str | None = None) -> str | None:
        given = self.values(name)
        if len(given) > 1:
            misuse(f"give {name} only once")
        return given[0] if given else default

    def number(self, name: str) -> float | None:
        if (text := self.value(name)) is None:
            return None
        try:
            if math.isfinite(number := float(text)):
                return number
        except ValueError:
            pass
        misuse(f"{name} takes a number, not {text!r}")

    def count(self, name: str) -> int | None:
        if (text := self.value(name)) is None:
            return None
        if not re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
            misuse(f"{name} takes a whole number above 0, not {text!r}")
        return int(text)

    def format(self, *choices: str) -> str:
        """The value of --format, or else the first choice."""
        if self.flag("--json") and self.flag("--format"):
            misuse("give --json or --format, not both")
        if (given := self.value("--format", choices[0])) not in choices:
            misuse(f"--format takes {', '.join(choices[:-1])} or {choices[-1]}, not {given!r}")
        return given

    def operand(self, what: str) -> str:
        if len(self.operands) != 1:
            misuse(f"name one {what}")
        return self.operands[0]


def parse(doc: str, argv: list[str]) -> Args:
    table = [*OPTION_LINE.findall(doc), ("-h", "--help", ""), ("", "--version", "")]
    long_name = {spelling: long for short, long, _ in table for spelling in (short, long) if spelling}
    shorts = "".join(short[1] + ":" * bool(value) for short, _, value in table if short)
    longs = [long[2:] + "=" * bool(value) for _, long, value in table]
    takes_value = {spelling for short, long, value in table if value for spelling in (short, long)}
    words = iter(argv)
    for word in words:
        if word == "--":
            break
        # getopt would take a prefix, which a later option could make ambiguous.
        if word.startswith("--") and (name := word.partition("=")[0]) not in long_name:
            completions = [long for long in long_name.values() if long.startswith(name)]
            misuse(f"unknown option {name}{suggestion(name, completions or long_name.values())}")
        if word in takes_value:
            next(words, None)
    try:
        pairs, operands = getopt.gnu_getopt(argv, shorts, longs)
    except getopt.GetoptError as error:
        misuse(error.msg)
    options: dict[str, list[str]] = {}
    for spelling, value in pairs:
        options.setdefault(long_name[spelling], []).append(value)
    return Args(options, operands)


def printable(text: str) -> str:
    """Text from a file or a pack, made unable to drive the terminal or to reorder a line. Line feeds stay."""
    return CONTROL.sub(lambda match: _escaped(ord(match[0])), text)


def printable_line(text: str) -> str:
    """The same, and unable to start a line of its own."""
    return printable(text).replace("\n", "\\n")


def _escaped(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x100 else ascii(chr(code))[1:-1]


def note(message: str) -> None:
    """Progress or a caveat, on standard error, after whatever has been printed so far."""
    with suppress(OSError):  # the last flush meets it again, and says so
        sys.stdout.flush()
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except OSError as error:
        if error.errno != errno.EIO:  # a terminal that has hung up must not stop the cleanup
            raise


def print_json(document: object) -> None:
    from ts_core import files

    sys.stdout.buffer.write(files.pretty_json(document))


def print_problems_json(problems: Iterable[Problem]) -> None:
    print_json({"problems": [problem._asdict() for problem in problems]})


def run(doc: str | None, command: Callable[[Args], int]) -> NoReturn:
    """Parse the arguments, call the command, and turn every ending into a message and a status."""
    # Starting OpenBLAS's threads costs more than any sum that we ask of it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _fill_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    assert doc, "the help is the docstring, so the tools cannot run under python -OO"
    name, status = doc.split()[1], 0
    try:
        for number in STOP_SIGNALS:
            signal.signal(number, _terminate)
        status = _answer(name, doc, command)
        sys.stdout.flush()
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
    except BrokenPipeError:
        _die_of(signal.SIGPIPE)
    except KeyboardInterrupt:
        _die_of(Terminated.last or signal.SIGINT)
    except OSError as error:
        if status != 2 or "--json" in sys.argv:  # otherwise the cause has been given already
            note(f"{name}: cannot write the result: {error.strerror}")
        os._exit(2)  # a normal exit would try the flush again
    # A normal exit would free every module and row one by one, for a tenth of a short command's time.
    atexit._run_exitfuncs()
    os._exit(status)


def _answer(name: str, doc: str, command: Callable[[Args], int]) -> int:
    args = Args({}, [])
    try:
        args = parse(doc, sys.argv[1:])
        if args.flag("--help"):
            print(doc.strip())
            return 0
        if args.flag("--version"):
            print(name, __version__)
            return 0
        return command(args)
    except Misuse as error:
        problems: Iterable[Problem] = [Problem("usage", f"{error} (see {name} --help)")]
    except Refusal as refusal:
        problems = refusal.problems
    except BrokenPipeError:
        raise
    except OSError as error:
        problems = [from_os_error(error)]
    except MemoryError:
        problems = [Problem("out_of_memory", "out of memory")]
    except Exception as error:
        if Terminated.last:  # an extension module that is interrupted as it loads raises ImportError instead
            raise KeyboardInterrupt from None
        if os.environ.get("TS_TRACEBACK"):
            raise
        problems = [
            Problem("bug", f"internal error, please report it (TS_TRACEBACK=1 shows where): {error!r}")
        ]
    if args.flag("--json"):
        print_problems_json(problems)
    else:
        for problem in problems:
            note(f"{name}: {problem}")
    return 2


def _fill_closed_streams() -> None:
    """Otherwise a file of evidence could be opened as standard error, and be written to as such."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _terminate(number: int, _frame: object) -> NoReturn:
    raise Terminated(number)


def _die_of(number: int) -> NoReturn:
    """End by the signal itself, so that a shell or make knows to stop too."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)
