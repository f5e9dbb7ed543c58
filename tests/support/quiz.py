"""Fifty questions, and a system that gets nine of them wrong."""

import re

from support.chat import completion

DATA = [
    {"id": f"q{n}", "text": f"What is the code word of agent {n}?", "target": f"word{n}"} for n in range(50)
]
WRONG = [row["id"] for row in DATA[:9]]


def number(request):
    return int(re.findall(r"agent (\d+)", request.prompt)[-1])


def reply(text, serial, model="m"):
    response = completion(text, tokens=[(text, -0.1)])
    response.body.update(model=model, id=f"chatcmpl-{serial:024}")
    return response


def answer(request):
    n = number(request)
    return reply(f"word{n}" if n >= len(WRONG) else f"maybe word{n} or else", n)
