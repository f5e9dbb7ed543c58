"""Each hosted API's replies and errors, in the form that its own SDK accepts."""

import json

from support.chat import Response

CALL = {"name": "weather", "arguments": {"city": "Oslo"}}
INPUT_TOKENS, OUTPUT_TOKENS = 30, 12
"""Of these, 10 and 5 are cached and reasoning tokens, which each API counts in its own way."""


def openai(text="", *, call=None, ending="complete", logprobs=True):
    message = {"role": "assistant", "content": text or None, "refusal": None}
    reason = {"complete": "stop", "cut_off": "length", "filtered": "content_filter", "refused": "stop"}
    if ending == "refused":
        message["refusal"] = "I cannot help with that."
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "tool_calls" if call else reason.get(ending, ending),
    }
    choice["logprobs"] = {"content": _tokens(text * logprobs), "refusal": None}
    usage = {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42}
    usage |= {
        "prompt_tokens_details": {"cached_tokens": 10},
        "completion_tokens_details": {"reasoning_tokens": 5},
    }
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "m-1",
        "choices": [choice],
        "usage": usage,
    }


def responses(text="", *, call=None, ending="complete", logprobs=True):
    def message(part, phase):
        kind = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        return kind | {"phase": phase, "content": [part]}

    output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}]
    output.append(message({"type": "output_text", "text": "Let me see.", "annotations": []}, "commentary"))
    if text:
        part = {"type": "output_text", "text": text, "annotations": [], "logprobs": _tokens(text * logprobs)}
        output.append(message(part, "final_answer"))
    if ending == "refused":
        output.append(message({"type": "refusal", "refusal": "I cannot help with that."}, "final_answer"))
    if call:
        made = {"call_id": "call_1", "name": call["name"], "arguments": json.dumps(call["arguments"])}
        output.append({"type": "function_call", **made})
    reasons = {
        "complete": None,
        "refused": None,
        "cut_off": "max_output_tokens",
        "filtered": "content_filter",
    }
    reason = reasons.get(ending, ending)
    usage = {"input_tokens": 30, "output_tokens": 12, "total_tokens": 42}
    usage["input_tokens_details"] = {"cached_tokens": 10, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 5}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "m-1",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage,
        "error": None,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
    }


def anthropic(text="", *, call=None, ending="complete", logprobs=True):
    content = [{"type": "thinking", "thinking": "Let me see.", "signature": "sealed"}]
    content += [{"type": "text", "text": text}] if text else []
    if call:
        content.append({"type": "tool_use", "id": "call_1", "name": call["name"], "input": call["arguments"]})
    reason = {"complete": "end_turn", "cut_off": "max_tokens", "filtered": "refusal", "refused": "refusal"}
    usage = {"input_tokens": 20, "cache_read_input_tokens": 6, "cache_creation_input_tokens": 4}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m-1",
        "content": content,
        "stop_reason": "tool_use" if call else reason.get(ending, ending),
        "usage": usage | {"output_tokens": 12},
    }


def gemini(text="", *, call=None, ending="complete", logprobs=True):
    parts = [{"text": "Let me see.", "thought": True}, *([{"text": text}] if text else [])]
    if call:
        made = {"name": call["name"], "args": call["arguments"]}
        parts.append({"functionCall": made, "thoughtSignature": "c2VhbGVk"})
    reason = {"complete": "STOP", "cut_off": "MAX_TOKENS", "filtered": "SAFETY"}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason.get(ending, ending)}
    candidate["logprobsResult"] = {"chosenCandidates": [{"token": text * logprobs, "logProbability": -0.5}]}
    usage = {"promptTokenCount": 30, "cachedContentTokenCount": 10, "candidatesTokenCount": 7}
    said = (
        {"promptFeedback": {"blockReason": "SAFETY"}} if ending == "refused" else {"candidates": [candidate]}
    )
    return said | {"modelVersion": "m-1", "usageMetadata": usage | {"thoughtsTokenCount": 5}}


def _tokens(text):
    return (
        [{"token": text, "bytes": list(text.encode()), "logprob": -0.5, "top_logprobs": []}] if text else []
    )


REPLIES = {"openai": openai, "responses": responses, "anthropic": anthropic, "gemini": gemini}


def error(api, status, message="it went wrong", name=None, *, headers=None, **details):
    """`name` is the provider's own word for the failure."""
    if api == "anthropic":
        body = {
            "type": "error",
            "error": {"type": name or "api_error", "message": message},
            "request_id": "r",
        }
    elif api == "gemini":
        body = {"error": {"code": status, "message": message, "status": name or "UNKNOWN", **details}}
    else:
        body = {"error": {"message": message, "type": "error", "param": None, "code": name, **details}}
    return Response(body, status, headers or {})
