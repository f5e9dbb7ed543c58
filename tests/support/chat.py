"""An endpoint on loopback, whose every reply a test decides.

with ChatEndpoint(lambda request: "Paris") as endpoint:
    ...  # a system with params {base_url: endpoint.base_url, model: m}
assert len(endpoint.requests) == 3
"""

import json
import threading
import time
from typing import NamedTuple

from support.servers import Handler, Server


class Request(NamedTuple):
    """`prompt` is the last message. `repeat` is how many times that prompt had arrived before."""

    prompt: str
    repeat: int
    body: dict
    headers: dict
    path: str
    arrived: float


class Response(NamedTuple):
    """`body` is bytes or a value to send as JSON. With `send`, the connection drops after so many bytes."""

    body: object
    status: int = 200
    headers: dict = {}
    send: int | None = None


class Wire(NamedTuple):
    """In place of a response: bytes to send as they are, and between them seconds to wait."""

    parts: list


STALL = object()
"""In place of a response: say nothing until the endpoint closes."""


def completion(content, *, finish_reason="stop", tokens=None, **message):
    """A successful response. `tokens` is a list of (text, log-probability)."""
    logprobs = tokens and {
        "content": [{"token": text, "logprob": value, "bytes": list(text.encode())} for text, value in tokens]
    }
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish_reason,
        "logprobs": logprobs,
    }
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    return Response({"model": "mock-1", "system_fingerprint": "fp_mock", "choices": [choice], "usage": usage})


def failure(status, message="it went wrong", *, code=None, headers=None):
    return Response({"error": {"message": message, "code": code}}, status, headers or {})


def echo(request):
    return request.prompt


def last_text(value):
    """The last message's text, in the form of any API."""
    if isinstance(value, list):
        return next(filter(None, map(last_text, reversed(value))), "")
    if isinstance(value, dict):
        keys = ("messages", "input", "contents", "content", "parts", "text")
        return last_text([value[key] for key in keys if key in value])
    return value if isinstance(value, str) else ""


def on_the_wire(response):
    data = json.dumps(response.body).encode()
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (response.status, len(data), data)


class ChatEndpoint(Server):
    """`respond(request)` gives the reply's text, a Response, a Wire or STALL."""

    def __init__(self, respond=echo, *, delay=0.0, tls=None):
        super().__init__(_Handler, tls)
        self.respond, self.delay = respond, delay
        self.base_url = f"{self.url}/v1"
        self.requests = []
        self.most_at_once = 0
        self._at_once = 0
        self._repeats = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __exit__(self, *_):
        self._closed.set()
        super().__exit__()

    def answer(self, path, headers, body):
        prompt = last_text(body)
        with self._lock:
            repeat = self._repeats[prompt] = self._repeats.get(prompt, -1) + 1
            request = Request(prompt, repeat, body, headers, path, time.time())
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        time.sleep(self.delay)
        response = self.respond(request)
        with self._lock:
            self._at_once -= 1
        if response is STALL:
            self._closed.wait()
            return Response(b"", send=0)
        return completion(response) if isinstance(response, str) else response


class _Handler(Handler):
    def do_POST(self):
        body = json.loads(self.body())
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.answer(self.path, headers, body)
        if isinstance(response, Wire):
            for part in response.parts:
                self.wfile.write(part) if isinstance(part, bytes) else time.sleep(part)
            return
        data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.reply(
            response.status, {"Content-Type": "application/json"} | response.headers, data, response.send
        )
