"""The providers' own SDKs, each asking one rich conversation in the way that its documentation shows."""

import base64

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
DATA = base64.b64encode(PNG).decode()
KEY = "key-0123456789"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "weather", "description": "Looks up the weather.", "parameters": SCHEMA}
SYSTEM, EXAMPLE, PROMPT, FOLLOW_UP = "Be brief.", ("Hello.", "Hi."), "Where is this?", "Sure?"
NOT_RUN = "This call was not run."


def client(api, base_url):
    """It goes straight to the loopback address that it is given, and never tries again."""
    if api == "gemini":
        from google import genai

        options = {"base_url": base_url, "api_version": "", "client_args": {"trust_env": False}}
        return genai.Client(api_key=KEY, vertexai=False, http_options=options)
    if api == "anthropic":
        from anthropic import Anthropic, DefaultHttpxClient

        direct = DefaultHttpxClient(trust_env=False)
        return Anthropic(
            api_key=KEY, base_url=base_url.removesuffix("/v1"), max_retries=0, http_client=direct
        )
    from openai import DefaultHttpxClient, OpenAI

    return OpenAI(
        api_key=KEY, base_url=base_url, max_retries=0, http_client=DefaultHttpxClient(trust_env=False)
    )


def ask(api, sdk, text):
    """One plain message."""
    messages = [{"role": "user", "content": text}]
    if api == "gemini":
        return sdk.models.generate_content(model="m", contents=text)
    if api == "anthropic":
        return sdk.messages.create(model="m", messages=messages, max_tokens=4096)
    if api == "responses":
        return sdk.responses.create(model="m", input=messages)
    return sdk.chat.completions.create(model="m", messages=messages)


def reply_type(api):
    if api == "gemini":
        from google.genai.types import GenerateContentResponse as found
    elif api == "anthropic":
        from anthropic.types import Message as found
    elif api == "responses":
        from openai.types.responses import Response as found
    else:
        from openai.types.chat import ChatCompletion as found
    return found


def _opening():
    return [{"role": "user", "content": EXAMPLE[0]}, {"role": "assistant", "content": EXAMPLE[1]}]


def openai(sdk, seed):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}}
    messages = [{"role": "system", "content": SYSTEM}, *_opening()]
    messages.append({"role": "user", "content": [{"type": "text", "text": PROMPT}, image]})
    fields = {"model": "m", "max_tokens": 9, "temperature": 0.5, "seed": seed}
    fields["tools"] = [{"type": "function", "function": TOOL}]
    said = sdk.chat.completions.create(messages=messages, **fields).choices[0].message
    messages.append({"role": "assistant", "content": said.content, "tool_calls": said.tool_calls})
    messages.append({"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": NOT_RUN})
    messages.append({"role": "user", "content": FOLLOW_UP})
    sdk.chat.completions.create(messages=messages, logprobs=True, top_logprobs=1, **fields)


def responses(sdk, seed):
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{DATA}", "detail": "auto"}
    items = [{"role": "system", "content": SYSTEM}, *_opening()]
    items.append({"role": "user", "content": [{"type": "input_text", "text": PROMPT}, image]})
    fields = {"model": "m", "max_output_tokens": 9, "temperature": 0.5, "store": False}
    fields["tools"] = [{"type": "function", "strict": False, **TOOL}]
    output = sdk.responses.create(input=items, include=["reasoning.encrypted_content"], **fields).output
    items += [*output, {"type": "function_call_output", "call_id": output[-1].call_id, "output": NOT_RUN}]
    items.append({"role": "user", "content": FOLLOW_UP})
    sdk.responses.create(input=items, include=["message.output_text.logprobs"], **fields)


def anthropic(sdk, seed):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}}
    messages = [*_opening(), {"role": "user", "content": [{"type": "text", "text": PROMPT}, image]}]
    # The SDK describes only the API's later version, which has no temperature.
    fields = {"model": "m", "max_tokens": 9, "system": SYSTEM, "extra_body": {"temperature": 0.5}}
    fields["tools"] = [{"name": TOOL["name"], "description": TOOL["description"], "input_schema": SCHEMA}]
    content = sdk.messages.create(messages=messages, **fields).content
    result = {"type": "tool_result", "tool_use_id": content[-1].id, "content": NOT_RUN}
    messages.append({"role": "assistant", "content": content})
    messages.append({"role": "user", "content": [result, {"type": "text", "text": FOLLOW_UP}]})
    sdk.messages.create(messages=messages, **fields)


def gemini(sdk, seed):
    from google.genai import types

    declared = {"name": TOOL["name"], "description": TOOL["description"], "parameters_json_schema": SCHEMA}
    config = {"system_instruction": types.Content(parts=[types.Part(text=SYSTEM)]), "seed": seed}
    config |= {"max_output_tokens": 9, "temperature": 0.5, "tools": [{"function_declarations": [declared]}]}
    contents = [types.UserContent(EXAMPLE[0]), types.ModelContent(EXAMPLE[1])]
    contents.append(types.UserContent([PROMPT, types.Part.from_bytes(data=PNG, mime_type="image/png")]))
    said = sdk.models.generate_content(model="m", contents=contents, config=config)
    result = types.Part.from_function_response(name=said.function_calls[0].name, response={"output": NOT_RUN})
    contents += [said.candidates[0].content, types.UserContent([result]), types.UserContent(FOLLOW_UP)]
    sdk.models.generate_content(model="m", contents=contents, config=config | {"response_logprobs": True})


CONVERSATIONS = {"openai": openai, "responses": responses, "anthropic": anthropic, "gemini": gemini}
