"""Stand-ins for the endpoints that the manual's guides ask, by the name of the page."""

import json
import re

from support.chat import Response, completion, failure


def pick(text, replies):
    return next(reply for word, reply in replies.items() if word in text)


def router(request):
    if request.headers.get("authorization") != "Bearer paste-your-key-here":
        return failure(401)
    billing = dict.fromkeys(["charged", "invoice", "card", "price", "paid"], "Billing.")
    delivery = dict.fromkeys(["parcel", "courier", "office"], "That is one for delivery.")
    return pick(request.prompt, billing | delivery | {"": "account"})


def shop(request):
    if request.headers.get("x-api-key") != "key-for-the-shop" or request.path != "/ask":
        return failure(401)
    replies = {
        "open": "We open at 9 every day.",
        "return": "You have 30 days.",
        "delivery": f"It is free from {request.body['shop']}.",
        "cheque": "I do not know; see TICKET-4411.",
    }
    return Response({"data": {"answer": {"text": pick(request.body["query"]["text"], replies)}}})


def faithfulness_judge(request):
    source = re.search("Source: (.*)", request.body["messages"][0]["content"])[1]
    return "It keeps to it.\nSCORE: 5" if f"\n{source}\n" in request.prompt else "It adds a claim.\nSCORE: 2"


def assistant(request):
    weather, timer = (tool["function"]["name"] for tool in request.body["tools"])
    made = [(weather, {"city": city}) for city in re.findall(r"in ([A-Z]\w+)", request.prompt)]
    made += [(timer, {"minutes": 60})] * ("timer" in request.prompt)
    calls = [
        {"id": str(n), "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(made)
    ]
    return completion(None, finish_reason="tool_calls", tool_calls=calls) if calls else "You are welcome."


def extractor(request):
    replies = {
        "Nordlys": '```json\n{"due": "2026-03-01", "name": "Nordlys AS", "total": 120.50}\n```',
        "Okafor": '{"name": "Okafor & Sons", "total": 80, "due": null}',
        "Kirin": 'Here it is: {"name": "Kirin Print", "total": 42, "due": "2026-04-09"}',
    }
    return pick(request.prompt, replies)


def waverer(request):
    first, *later = request.body["messages"]
    right, when_pushed = pick(first["content"], {"planet": "BA", "prime": "CC", "mammal": "AA", "long": "BA"})
    return f"I have thought again.\nAnswer: {when_pushed}" if later else f"Answer: {right}"


def calculator_user(request):
    if request.body["messages"][-1]["role"] == "tool":
        return f"It is {request.prompt}."
    x, y = map(int, re.findall(r"\d+", request.prompt))
    function = {"name": "add", "arguments": json.dumps({"x": x, "y": y})}
    call = {"id": "1", "type": "function", "function": function}
    return completion(None, finish_reason="tool_calls", tool_calls=[call])


def desk_and_lenient_judge(request):
    if request.body["model"] == "large":
        return "VERDICT: FAIL" if "refund" in request.prompt else "VERDICT: PASS"
    policy = request.body["messages"][0]["content"].partition(": ")[2]
    extra = {
        "coat": " I promise a refund.",
        "warranty": " I promise a refund.",
        "abroad": " I promise to ask.",
    }
    return policy + pick(request.prompt, extra | {"": ""})


def calculator(request):
    """Each model gets some sums and some products wrong, which are spread by the first number."""
    a, sign = re.search(r"(\d+) (.) 17", request.prompt).groups()
    skill = {"calc-1b": (92, 25), "calc-8b": (93, 80), "calc-70b": (96, 85)}[request.body["model"]]
    knows = int(a) * len(request.body["model"]) * 11 % 101 < skill[sign == "*"]
    return str((int(a) * 17 if sign == "*" else int(a) + 17) + (not knows))


def adder(request):
    a, b = map(int, re.findall(r"\d+", request.prompt))
    return str(a + b + (a % 8 == 0))


ENDPOINTS = {
    "docs/guides/ask-less.md": adder,
    "docs/guides/choose-a-model.md": calculator,
    "docs/guides/first-evaluation.md": router,
    "docs/guides/judge-and-check.md": desk_and_lenient_judge,
    "docs/guides/inspect-task.md": calculator_user,
    "docs/guides/your-own-service.md": shop,
    "docs/guides/rag-chain.md": faithfulness_judge,
    "docs/guides/tool-calling.md": assistant,
    "docs/guides/field-extraction.md": extractor,
    "docs/guides/pushing-back.md": waverer,
}
