"""Gemini, on its own API and on Vertex AI (the host `vertex`)."""

import re
from collections.abc import Iterator
from typing import Any

from toolcall._internal.json import JSON

from . import _rules as rules
from . import _schemas as schemas
from . import _signatures as signatures
from ._reply import Reply, pieces
from ._rules import Request, Turn

OVERFLOW = "The input token count (1048577) exceeds the maximum number of tokens allowed (1048576)."
FIELDS = (
    "model contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent labels "
    "serviceTier store modelArmorConfig"
)
PART_DATA = (
    "text inlineData fileData functionCall functionResponse executableCode codeExecutionResult toolCall toolResponse"
)
PART_FIELDS = (
    f"{PART_DATA} thought thoughtSignature videoMetadata mediaResolution partMetadata audioTranscription "
    "mediaProcessing speechMetadata documentMetadata spreadsheetMetadata audioMetadata imageMetadata"
)
DECLARATION_FIELDS = "name description parameters parametersJsonSchema response responseJsonSchema behavior"
OPENAPI_KEYWORDS = (
    "additionalProperties defs ref anyOf default description enum example format items maxItems maxLength "
    "maxProperties maximum minItems minLength minProperties minimum nullable pattern properties propertyOrdering "
    "required title type"
)
BEFORE_3, FROM_3 = r"gemini-[12]\b", r"gemini-[3-9]"
FINISH = {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY", "other": "OTHER"}
ERRORS = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def tool_names(body: JSON) -> list[str]:
    """The names of the functions on offer."""
    return [declaration["name"] for declaration in _declarations(body)]


def violations(request: Request) -> Iterator[str]:
    """What the provider refuses in `request`."""
    body = _camel(request.body)
    yield from rules.required("the request", body, "contents")
    yield from rules.known_fields("the request", body, FIELDS)
    yield from _tools(body, request)
    contents = [(turn.get("role", "user"), _objects(turn.get("parts"))) for turn in _objects(body["contents"])]
    for where, (role, parts) in rules.numbered("contents", contents):
        yield from rules.one_of(f"{where}.role", role, "user model")
        if not parts:
            yield f"{where}: parts may not be empty"
        for place, part in rules.numbered(f"{where}.parts", parts):
            yield from _part(place, part, request)
    # Ids are optional here, so calls and results pair by name.
    turns = [Turn(_names(parts, "functionCall"), _names(parts, "functionResponse")) for _, parts in contents]
    yield from rules.pairing(turns, together=True)
    for index, turn in enumerate(turns):
        if turn.calls and (index == 0 or contents[index - 1][0] == "model"):
            yield f"contents[{index}]: a turn with calls must follow a user turn or results"
    if request.model_is(FROM_3):
        # Only the steps since the user last spoke are checked.
        spoke = [index for index, (role, _) in enumerate(contents) if role == "user" and not turns[index].results]
        for index in range(max(spoke, default=0), len(contents)):
            calls = [part for part in contents[index][1] if "functionCall" in part]
            if calls and not calls[0].get("thoughtSignature"):
                yield f"contents[{index}]: the first function call is missing a thought_signature"


def _camel(fields: JSON) -> JSON:
    """The API takes both spellings of a field, and a null for a missing one."""
    return {re.sub("_([a-z])", lambda m: m[1].upper(), key): v for key, v in fields.items() if v is not None}


def _objects(value: Any) -> list[JSON]:
    """The API takes one object for a list of one."""
    return [_camel(item) for item in ([value] if isinstance(value, dict) else value or ())]


def _declarations(body: JSON) -> list[JSON]:
    return [item for tool in _objects(body.get("tools")) for item in _objects(tool.get("functionDeclarations"))]


def _names(parts: list[JSON], kind: str) -> list[str]:
    return [part[kind]["name"] for part in parts if kind in part]


def _tools(body: JSON, request: Request) -> Iterator[str]:
    names = tool_names(body)
    yield from rules.spelling("the tool name", names, "[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
    yield from rules.unique("the tool name", names)
    yield from rules.at_most("tools", len(names), 512)
    for declaration in _declarations(body):
        where = f"tool {declaration['name']}"
        yield from rules.known_fields(where, declaration, DECLARATION_FIELDS)
        if schema := declaration.get("parametersJsonSchema") or declaration.get("parameters"):
            yield from schemas.object_root(where, schema)
        if openapi := declaration.get("parameters"):
            yield from schemas.arrays_have_items(where, openapi)
            for path, node in schemas.walk(openapi, where):
                yield from rules.known_fields(path, _camel(node), OPENAPI_KEYWORDS)
    if config := _camel(_camel(body.get("toolConfig", {})).get("functionCallingConfig", {})):
        mode = config.get("mode", "AUTO").upper()
        yield from rules.one_of("functionCallingConfig.mode", mode, "AUTO ANY NONE VALIDATED")
        if not names:
            yield "functionCallingConfig is only allowed with function declarations"
        for name in config.get("allowedFunctionNames", ()):
            yield from rules.offered(name, names)
            yield from rules.one_of("with allowedFunctionNames, the mode", mode, "ANY VALIDATED")
    if names and request.model_is(BEFORE_3):
        if any(tool.keys() - {"functionDeclarations"} for tool in _objects(body["tools"])):
            yield "functions cannot be combined with server tools before Gemini 3"
        if _camel(body.get("generationConfig", {})).get("responseMimeType") == "application/json":
            yield "functions cannot be combined with JSON output before Gemini 3"


def _part(where: str, part: JSON, request: Request) -> Iterator[str]:
    yield from rules.known_fields(where, part, PART_FIELDS)
    data = [key for key in PART_DATA.split() if key in part]
    if len(data) > 1 or not (data or part.get("thoughtSignature")):
        yield f"{where}: a part must hold one kind of data"
    if call := part.get("functionCall"):
        yield from rules.object_arguments(where, call.get("args", {}))
    if result := part.get("functionResponse"):
        if not isinstance(result.get("response"), dict):
            yield f"{where}: functionResponse.response must be an object"
        media = [_camel(item) for attached in _objects(result.get("parts")) for item in attached.values()]
        if any(ref not in [item.get("displayName") for item in media] for ref in _references(result.get("response"))):
            yield f"{where}: a $ref in functionResponse.response must name one of its parts"
        if media and request.model_is(BEFORE_3):
            yield f"{where}: functionResponse.parts is not supported before Gemini 3"


def _references(value: Any) -> Iterator[Any]:
    if isinstance(value, dict) and "$ref" in value:
        yield value["$ref"]
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)


def call_id(key: str, name: str) -> str:
    """An id in this wire's style."""
    return key[:8]


def whole(reply: Reply) -> JSON:
    """The reply as one body."""
    return _final(reply, _parts(reply, [reply.reasoning], [reply.text]))


def events(reply: Reply) -> Iterator[JSON]:
    """The reply as a stream. Calls come whole."""
    yield from (_response(reply, [part]) for part in _parts(reply, pieces(reply.reasoning), pieces(reply.text)))
    yield _final(reply, [{"text": ""}])


def ends(event: JSON) -> bool:
    """Whether a client may take `event` for the end of the reply."""
    return "finishReason" in event["candidates"][0]


def error(status: int, message: str) -> JSON:
    """The body of an HTTP error, which is also the event for an error inside a stream."""
    name = ERRORS.get(status, "INTERNAL" if status >= 500 else "INVALID_ARGUMENT")
    return {"error": {"code": status, "message": message, "status": name}}


stream_error = error


def _parts(reply: Reply, thoughts: list[str], texts: list[str]) -> list[JSON]:
    said: list[JSON] = [{"text": text, "thought": True} for text in thoughts if text]
    said += [{"text": text} for text in texts if text]
    calls = [{"id": call.id, "name": call.name, "args": call.value} for call in reply.calls]
    called: list[JSON] = [{"functionCall": call} for call in calls if isinstance(call["args"], dict)]
    if (reply.reasoning or reply.request.model_is(FROM_3)) and (called or said):
        issuer = "vertex" if reply.request.host == "vertex" else "gemini"
        (called[0] if called else said[-1])["thoughtSignature"] = signatures.sign(issuer, reply.reasoning)
    return said + called


def _response(reply: Reply, parts: list[JSON], **ending: str) -> JSON:
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
    return {"candidates": [candidate], "modelVersion": reply.request.model, "responseId": reply.key[:22]}


def _final(reply: Reply, parts: list[JSON]) -> JSON:
    ending, counts = {"finishReason": FINISH[reply.finish]}, reply.usage
    # Gemini never hands over arguments that are not an object: it withholds the call and says why it stopped.
    broken = [call for call in reply.calls if not isinstance(call.value, dict)]
    if broken and ending["finishReason"] == "STOP":
        said = f"Malformed function call: {broken[0].name}({broken[0].text})"
        ending = {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": said}
    usage = {
        "promptTokenCount": counts.input,
        "candidatesTokenCount": counts.output - counts.reasoning,
        "thoughtsTokenCount": counts.reasoning,
        "cachedContentTokenCount": counts.cache_read,
        "totalTokenCount": counts.total,
    }
    return _response(reply, parts, **ending) | {"usageMetadata": usage}
