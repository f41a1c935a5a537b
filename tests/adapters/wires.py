"""What the wire tests share: one model for each wire, and requests built and judged without a server."""

import warnings
from functools import cache

from toolcall import convert_to_messages, get_adapter
from toolcall.adapters import fakes
from toolcall.tools.forms import as_tools

MODELS = {
    "openai-chat": "openai-chat:gpt-4.1",
    "openai-responses": "openai:gpt-5",
    "anthropic": "anthropic:claude-sonnet-4-6",
    "mistral": "mistral:mistral-large-latest",
    "cohere": "cohere:command-a-plus",
    "gemini": "gemini:gemini-3-flash-preview",
    "bedrock": "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0",
}
WIRES = list(MODELS)


def adapter(target):
    """The adapter and the model's name for a wire or a model string."""
    prefix, _, model = MODELS.get(target, target).partition(":")
    return get_adapter(prefix), model


def call(call_id, name="pay", **args):
    return {"id": call_id, "name": name, "args": args}


def definition(schema, name="pay"):
    return {"name": name, "description": "Does it.", "parameters": schema}


def build(target, messages="Hi", tools=(), **options):
    """A request that the provider's rules accept, and its adjustments as {kind: lossy}."""
    speaker, model = adapter(target)
    profile = speaker.provider.profile(speaker.profile, model)
    prompt = speaker.prepare(
        model, profile, convert_to_messages(messages), {**options, "tools": as_tools(tools)}, False
    )
    body = speaker.body(prompt)
    name = speaker.provider.name
    host = name if name in (*fakes.HOSTS, "azure", "vertex") else ""
    assert fakes.violations(speaker.wire, body, model, host=host) == []
    if speaker.wire == "bedrock":
        botocore_accepts(body, model)
    notes = sorted(prompt.notes.values(), key=lambda note: note["lossy"])
    return body, {note["kind"]: note["lossy"] for note in notes}


def reply_from(target, message, *, stream=False, tools=(), **options):
    """`message` as the fake provider writes it and the adapter reads it."""
    speaker, model = adapter(target)
    with warnings.catch_warnings(action="ignore"):
        request = speaker.build_request(model, "Hi", tools, **options)
    name = speaker.provider.name
    host = name if name in (*fakes.HOSTS, "vertex") else ""
    rendered = fakes.render(speaker.wire, message, stream=stream, model=model, request=request, host=host)
    return (speaker.parse_stream if stream else speaker.parse)(rendered, tools, model=model, **options)


def objects(value):
    """Every object inside a JSON value."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects(item)


@cache
def converse_shape():
    import botocore.session

    return botocore.session.Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape


def botocore_accepts(body, model):
    from botocore.validate import validate_parameters

    validate_parameters({**body, "modelId": model}, converse_shape())
