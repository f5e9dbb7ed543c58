"""What was asked and answered for a row, as labelled texts."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ts_format import texts
from ts_format.reader import Run
from ts_format.records.row import Row
from ts_report.markup import clipped

MAX_TRACE_BYTES = 16 << 20
MAX_SHOWN_BYTES = 1 << 16


class Reply(msgspec.Struct):
    text: str = ""
    refusal: str = ""
    tool_calls: Any = None


class QaTrace(msgspec.Struct):
    """The keys that are the same for every API."""

    asked: str
    reply: Reply | None = None
    target: Any = None
    answer: Any = None


class Message(msgspec.Struct):
    content: Any = None


class Request(msgspec.Struct):
    messages: list[Message]


class Choice(msgspec.Struct):
    message: Message


class Response(msgspec.Struct):
    choices: list[Choice] = []


class ChatTrace(msgspec.Struct):
    """An exchange in OpenAI's form, as version 1.0 of qa kept it and any pack may."""

    request: Request
    response: Response | None = None
    target: Any = None
    answer: Any = None


def of(run: Run, rows: list[Row]) -> Iterator[dict[str, str]]:
    for row, imported in zip(rows, texts.of(run, rows), strict=True):
        if imported:
            yield _labelled(imported.prompt, imported.reply, None, imported.target)
        else:
            yield _from_file(run, row.trace_ref) if row.trace_ref else {}


def _from_file(run: Run, name: str) -> dict[str, str]:
    """Rows can come from anywhere, so only a plain file inside the run is opened."""
    if not run.exists(name) or not (
        run.sealed or (run.path / name).resolve().is_relative_to(run.path.resolve())
    ):
        return {"Trace": f"{name} is not in this directory"}
    with run.open(name) as file:
        content = file.read(MAX_TRACE_BYTES)
    for read in (_qa, _chat):
        try:
            return read(content) | {"File": name}
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            continue
    return {"Trace": content[:MAX_SHOWN_BYTES].decode(errors="replace"), "File": name}


def _qa(content: bytes) -> dict[str, str]:
    trace = msgspec.json.decode(content, type=QaTrace)
    reply = trace.reply or Reply()
    said = "\n".join(filter(None, (reply.text, reply.refusal, _text(reply.tool_calls))))
    return _labelled(trace.asked, said, trace.answer, trace.target)


def _chat(content: bytes) -> dict[str, str]:
    chat = msgspec.json.decode(content, type=ChatTrace)
    asked = chat.request.messages[-1].content if chat.request.messages else None
    reply = chat.response.choices[0].message.content if chat.response and chat.response.choices else None
    return _labelled(asked, reply, chat.answer, chat.target)


def _labelled(asked: object, reply: object, answer: object, target: object) -> dict[str, str]:
    scored, expected = (
        _text(answer),
        " or ".join(map(_text, target if isinstance(target, list) else [target])),
    )
    found = {"Asked": _text(asked), "Reply": _text(reply), "Scored as": scored, "Expected": expected}
    if expected and scored:
        found["Gist"] = f"Answered “{clipped(scored, 60)}”, expected “{clipped(expected, 60)}”"
    return {label: text for label, text in found.items() if text}


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()
