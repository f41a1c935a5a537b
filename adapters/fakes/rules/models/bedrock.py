"""What each vendor's models refuse on Bedrock Converse.

Sources: AWS's model cards, the live probes that pydantic-ai 2.84 notes in its provider, and users' reports.
"""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ...request import Request
from ..common import list_at, object_at
from . import claude, gpt
from .levels import look_up, span

# The models that refuse each field of `inferenceConfig`.
_NO_SAMPLING = r"openai\.gpt-[56]|xai\.grok"
REFUSED_SETTINGS = {
    "temperature": rf"{_NO_SAMPLING}|kimi-k3",
    "topP": _NO_SAMPLING,
    "stopSequences": (
        r"(openai|xai|qwen|zai|moonshot|moonshotai|minimax|nvidia|google)\.|deepseek\.v3\.2|palmyra-vision"
        r"|mistral\.(devstral|magistral|ministral-3|mistral-large-3|voxtral)"
    ),
}
# The models that refuse each form of `toolChoice`.
REFUSED_CHOICES = {
    "any": r"meta\.llama",
    "tool": r"meta\.llama|mistral\.mistral-large-240",
}
# The models that refuse each kind of block inside a `toolResult`.
_TEXT_RESULTS = r"openai\.gpt-[56]|qwen\.|kimi-k2"
REFUSED_IN_RESULTS = {
    "image": rf"{_TEXT_RESULTS}|mistral\.pixtral",
    "document": _TEXT_RESULTS,
}
NO_EFFORT_FIELD = (
    r"claude-haiku-4-5|nova-(micro|lite|pro|2-lite)|gpt-oss|qwen3|kimi-k2|gemma-3|minimax-m2|nemotron"
    r"|pixtral|magistral|ministral"
)
NO_RESULT_STATUS = r"writer\.palmyra"
NO_STRUCTURED_OUTPUT = r"claude-(fable-5|opus-4-1\b)"

# How Bedrock passes on what the model's own server said.
FROM_MODEL = "The model returned the following errors: "


def violations(request: Request) -> Iterator[str]:
    """Yield what the model refuses in a request."""
    body = request.body
    for setting in body.get("inferenceConfig", ()):
        if _refuses(request, REFUSED_SETTINGS, setting):
            yield _unsupported(setting)
    if "effort" in object_at(body, "outputConfig") and request.model_is(NO_EFFORT_FIELD):
        yield _unsupported("effort")
    for choice in object_at(object_at(body, "toolConfig"), "toolChoice"):
        if _refuses(request, REFUSED_CHOICES, choice):
            yield _unsupported(f"toolConfig.toolChoice.{choice}")
    for message in body["messages"]:
        for block in message["content"]:
            if "toolResult" in block:
                yield from _tool_result(request, block["toolResult"])
    for refusal in [*_claude(request), *_effort(request)]:
        yield FROM_MODEL + refusal


def _refuses(request: Request, table: dict[str, str], key: str) -> bool:
    return key in table and request.model_is(table[key])


def _unsupported(field: str) -> str:
    return f"This model doesn't support the {field} field. Remove {field} and try again."


def _tool_result(request: Request, result: JSON) -> Iterator[str]:
    if "status" in result and request.model_is(NO_RESULT_STATUS):
        yield _unsupported("status")
    for part in result["content"]:
        for kind in part:
            if _refuses(request, REFUSED_IN_RESULTS, kind):
                yield f"this model does not take a toolResult that holds a block of the kind {kind}"  # Our wording.


def _claude(request: Request) -> Iterator[str]:
    body = request.body
    tool_config = object_at(body, "toolConfig")
    fields = _anthropic_fields(body)
    # An inference profile's ARN does not name its model, but only Claude is given a budget to think.
    if object_at(tool_config, "toolChoice").keys() & {"any", "tool"}:
        yield from claude.forced_choice(request, fields)
    if not request.model_is("claude"):
        return
    yield from claude.settings(request, fields)
    if request.model_is(NO_STRUCTURED_OUTPUT):
        yield from _no_structured_output(body)
    for message in body["messages"]:
        kinds = {kind for block in message["content"] for kind in block}
        if "toolResult" in kinds and "document" in kinds:
            yield "a document must be inside a toolResult, not beside it"  # Our wording.


def _anthropic_fields(body: JSON) -> JSON:
    """Return the settings as Claude's server gets them."""
    fields = dict(object_at(body, "additionalModelRequestFields"))
    settings = object_at(body, "inferenceConfig")
    if "temperature" in settings:
        fields["temperature"] = settings["temperature"]
    if "topP" in settings:
        fields["top_p"] = settings["topP"]
    effort = object_at(body, "outputConfig").get("effort")
    if effort:
        fields["output_config"] = {"effort": effort}
    return fields


def _no_structured_output(body: JSON) -> Iterator[str]:
    if "textFormat" in object_at(body, "outputConfig"):
        yield "output_config.format: Extra inputs are not permitted"
    for index, tool in enumerate(list_at(object_at(body, "toolConfig"), "tools")):
        if object_at(tool, "toolSpec").get("strict"):
            yield f"tools.{index}.custom.strict: Extra inputs are not permitted"


def _effort(request: Request) -> Iterator[str]:
    """The levels of GPT and Grok. The wording is that of OpenAI's own API."""
    fields = object_at(request.body, "additionalModelRequestFields")
    flat_effort = fields.get("reasoning_effort")
    effort = object_at(fields, "reasoning").get("effort") or object_at(request.body, "outputConfig").get("effort")
    if request.model_is(r"openai\.gpt-oss"):
        if flat_effort == "none":
            yield from gpt.effort_level("reasoning_effort", flat_effort, span("low", "high"))
    elif request.model_is(r"openai\.gpt-[56]"):
        if flat_effort:
            yield "Unknown parameter: 'reasoning_effort'."
        _, _, name = request.model.partition("openai.")
        levels = look_up(gpt.EFFORTS, name)
        if levels:
            yield from gpt.effort_level("reasoning.effort", effort, levels)
    elif request.model_is(r"xai\.grok"):
        yield from gpt.effort_level("reasoning.effort", effort, span("low", "xhigh"))
