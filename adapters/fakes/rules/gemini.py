"""What Gemini refuses, on its own API and on Vertex AI (the host `vertex`)."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolcall._internal.json import JSON

from ..request import Request
from . import common, schemas
from .common import Turn, words
from .models.gemini import thinking

FIELDS = words(
    "model contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent labels "
    "serviceTier store modelArmorConfig"
)
PART_DATA = words(
    "text inlineData fileData functionCall functionResponse executableCode codeExecutionResult toolCall toolResponse"
)
PART_FIELDS = PART_DATA + words(
    "thought thoughtSignature videoMetadata mediaResolution partMetadata audioTranscription mediaProcessing "
    "speechMetadata documentMetadata spreadsheetMetadata audioMetadata imageMetadata"
)
DECLARATION_FIELDS = words("name description parameters parametersJsonSchema response responseJsonSchema behavior")
BUILT_IN_TOOLS = words("googleSearch googleMaps urlContext codeExecution fileSearch")
BROWSER_ACTIONS = words(
    "click click_at double_click drag_and_drop go_back go_forward hotkey hover_at key_combination key_down key_up "
    "middle_click mouse_down mouse_up move navigate open_web_browser press_key right_click scroll scroll_at "
    "scroll_document take_screenshot triple_click type type_text_at wait wait_5_seconds"
)
OPENAPI_KEYWORDS = words(
    "additionalProperties defs ref anyOf default description enum example format items maxItems maxLength "
    "maxProperties maximum minItems minLength minProperties minimum nullable pattern properties propertyOrdering "
    "required title type"
)

# Patterns for model names.
BEFORE_3 = r"gemini-[12]\b(?!\.5-computer-use)"
FROM_3 = r"gemini-[3-9]"


class Content(NamedTuple):
    """One entry of `contents`, with its parts' fields in camel case."""

    role: str
    parts: list[JSON]

    def names(self, kind: str) -> list[str]:
        """Return the function's name in each `functionCall` part, or in each `functionResponse` part."""
        return [part[kind]["name"] for part in self.parts if kind in part]


def tool_names(body: JSON) -> list[str]:
    """Return the names of the functions on offer."""
    return [declaration["name"] for declaration in _declarations(body)]


def violations(request: Request) -> Iterator[str]:
    """Yield each reason for which the provider would refuse `request`."""
    body = _normalized(request.body)
    yield from common.required("the request", body, "contents")
    yield from common.known_fields("the request", body, FIELDS)
    yield from _tools(body)
    yield from _calling_config(body)
    if tool_names(body) and request.model_is(BEFORE_3):
        yield from _functions_alone(body)
    if tool_names(body) and request.model_is(FROM_3) and request.host != "vertex":
        yield from _functions_beside_built_in_tools(body)
    settings = _normalized(body.get("generationConfig", {}))
    yield from thinking(request, _normalized(settings.get("thinkingConfig", {})))
    contents = _contents(body)
    for where, content in common.numbered("contents", contents):
        yield from _content(where, content, request)
    yield from _pairing(contents)
    for tool in _objects(body.get("tools")):
        if "computerUse" in tool:
            yield from _computer_results(_normalized(tool["computerUse"]), contents, tool_names(body))
    if request.model_is(FROM_3):
        yield from _thought_signatures(contents)


def _normalized(fields: JSON) -> JSON:
    """The API takes a field's name in snake case or camel case, and a null for a missing field."""
    return {_camel_case(key): value for key, value in fields.items() if value is not None}


def _camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda match: match[1].upper(), name)


def _objects(value: Any) -> list[JSON]:
    """The API takes one object for a list of one."""
    if isinstance(value, dict):
        return [_normalized(value)]
    return [_normalized(item) for item in value or ()]


def _contents(body: JSON) -> list[Content]:
    contents = []
    for entry in _objects(body["contents"]):
        parts = _objects(entry.get("parts"))
        contents.append(Content(entry.get("role", "user"), parts))
    return contents


def _declarations(body: JSON) -> list[JSON]:
    declarations = []
    for tool in _objects(body.get("tools")):
        declarations += _objects(tool.get("functionDeclarations"))
    return declarations


def _tools(body: JSON) -> Iterator[str]:
    names = tool_names(body)
    yield from common.matches("the tool name", names, "[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
    yield from common.unique("the tool name", names)
    yield from common.at_most("tools", len(names), 512)
    for declaration in _declarations(body):
        where = f"tool {declaration['name']}"
        yield from common.known_fields(where, declaration, DECLARATION_FIELDS)
        openapi_schema = declaration.get("parameters")
        schema = declaration.get("parametersJsonSchema") or openapi_schema
        if schema:
            yield from schemas.object_root(where, schema)
        if openapi_schema:
            yield from schemas.arrays_have_items(where, openapi_schema)
            for path, node in schemas.walk(openapi_schema, where):
                yield from common.known_fields(path, _normalized(node), OPENAPI_KEYWORDS)


def _calling_config(body: JSON) -> Iterator[str]:
    tool_config = _normalized(body.get("toolConfig", {}))
    config = _normalized(tool_config.get("functionCallingConfig", {}))
    if not config:
        return
    mode = config.get("mode", "AUTO").upper()
    yield from common.one_of("functionCallingConfig.mode", mode, ("AUTO", "ANY", "NONE", "VALIDATED"))
    names = tool_names(body)
    if not names:
        yield "functionCallingConfig is only allowed with function declarations"
    for name in config.get("allowedFunctionNames", ()):
        yield from common.offered(name, names)
        yield from common.one_of("with allowedFunctionNames, the mode", mode, ("ANY", "VALIDATED"))


def _functions_alone(body: JSON) -> Iterator[str]:
    tools = _objects(body["tools"])
    if any(tool.keys() - {"functionDeclarations"} for tool in tools):
        yield "functions cannot be combined with server tools before Gemini 3"
    settings = _normalized(body.get("generationConfig", {}))
    if settings.get("responseMimeType") == "application/json":
        yield "functions cannot be combined with JSON output before Gemini 3"


def _functions_beside_built_in_tools(body: JSON) -> Iterator[str]:
    has_built_in_tool = any(tool.keys() & BUILT_IN_TOOLS for tool in _objects(body["tools"]))
    tool_config = _normalized(body.get("toolConfig", {}))
    if has_built_in_tool and not tool_config.get("includeServerSideToolInvocations"):
        yield (
            "Please enable tool_config.include_server_side_tool_invocations to use Built-in tools "
            "with Function calling."
        )
    config = _normalized(tool_config.get("functionCallingConfig", {}))
    if tool_config.get("includeServerSideToolInvocations") and config.get("mode", "").upper() == "AUTO":
        yield "the mode AUTO is not supported with include_server_side_tool_invocations"


def _computer_results(settings: JSON, contents: list[Content], functions: list[str]) -> Iterator[str]:
    """Only the latest results are checked."""
    if len(contents) < 2:
        return
    calls = [part["functionCall"] for part in contents[-2].parts if "functionCall" in part]
    results = [part["functionResponse"] for part in contents[-1].parts if "functionResponse" in part]
    in_browser = settings.get("environment", "").upper() not in ("ENVIRONMENT_DESKTOP", "ENVIRONMENT_MOBILE")
    for call, result in zip(calls, results, strict=False):
        response = result["response"]
        if call.get("args", {}).get("safety_decision") and not response.get("safety_acknowledgement"):
            yield (
                f"The safety decision from function call {call['name']} must be acknowledged in the corresponding "
                "function response."
            )
        is_action = call["name"] not in functions and call["name"] in BROWSER_ACTIONS
        if in_browser and is_action and response.keys().isdisjoint({"url", "current_url"}):
            yield (
                "Computer Use Model requires function response to contain the URL of the web page in field 'url' or "
                "'current_url'."
            )


def _content(where: str, content: Content, request: Request) -> Iterator[str]:
    yield from common.one_of(f"{where}.role", content.role, ("user", "model"))
    if not content.parts:
        yield f"{where}: parts may not be empty"
    for place, part in common.numbered(f"{where}.parts", content.parts):
        yield from _part(place, part, request)


def _part(where: str, part: JSON, request: Request) -> Iterator[str]:
    yield from common.known_fields(where, part, PART_FIELDS)
    kinds_of_data = [key for key in PART_DATA if key in part]
    is_empty = not kinds_of_data and not part.get("thoughtSignature")
    if is_empty or len(kinds_of_data) > 1:
        yield f"{where}: a part must hold one kind of data"
    call = part.get("functionCall")
    if call:
        yield from common.object_arguments(where, call.get("args", {}))
    result = part.get("functionResponse")
    if result:
        yield from _function_response(where, result, request)


def _function_response(where: str, result: JSON, request: Request) -> Iterator[str]:
    response = result.get("response")
    if not isinstance(response, dict):
        yield f"{where}: functionResponse.response must be an object"
    media = []
    for part in _objects(result.get("parts")):
        media += [_normalized(item) for item in part.values()]
    media_names = [item.get("displayName") for item in media]
    if any(reference not in media_names for reference in _references(response)):
        yield f"{where}: a $ref in functionResponse.response must name one of its parts"
    if media and request.model_is(BEFORE_3):
        yield f"{where}: functionResponse.parts is not supported before Gemini 3"


def _references(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        if "$ref" in value:
            yield value["$ref"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _references(item)


def _pairing(contents: list[Content]) -> Iterator[str]:
    # Ids are optional here, so calls and results pair by name.
    turns = [Turn(content.names("functionCall"), content.names("functionResponse")) for content in contents]
    yield from common.pairing(turns, together=True)
    for index, turn in enumerate(turns):
        follows_user = index > 0 and contents[index - 1].role != "model"
        if turn.calls and not follows_user:
            yield f"contents[{index}]: a turn with calls must follow a user turn or results"


def _thought_signatures(contents: list[Content]) -> Iterator[str]:
    """Only the steps since the user last spoke are checked."""
    start = 0
    for index, content in enumerate(contents):
        if content.role == "user" and not content.names("functionResponse"):
            start = index
    for index, content in enumerate(contents[start:], start):
        calls = [part for part in content.parts if "functionCall" in part]
        if calls and not calls[0].get("thoughtSignature"):
            yield f"contents[{index}]: the first function call is missing a thought_signature"
