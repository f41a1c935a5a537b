"""How Gemini replies, on its own API and on Vertex AI (the host `vertex`)."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..rules.gemini import FROM_3
from ..signatures import sign
from .reply import Reply, error_name, pieces

OVERFLOW = "The input token count (1048577) exceeds the maximum number of tokens allowed (1048576)."
FINISH = {
    "stop": "STOP",
    "tool_calls": "STOP",
    "length": "MAX_TOKENS",
    "content_filter": "SAFETY",
    "other": "OTHER",
}
ERRORS = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def call_id(key: str, name: str) -> str:
    """Return a call id in this wire's style."""
    return key[:8]


def whole(reply: Reply) -> JSON:
    """Return the reply as one body."""
    parts = _parts(reply, [reply.reasoning], [reply.text])
    return _final_response(reply, parts)


def events(reply: Reply) -> Iterator[JSON]:
    """Yield the reply as a stream of events. Calls come whole."""
    for part in _parts(reply, pieces(reply.reasoning), pieces(reply.text)):
        yield _response(reply, [part])
    yield _final_response(reply, [{"text": ""}])


def ends(event: JSON) -> bool:
    """Return whether a client may take `event` for the end of the reply."""
    return "finishReason" in event["candidates"][0]


def error(status: int, message: str) -> JSON:
    """Return the body of an HTTP error, which is also the event for an error inside a stream."""
    name = error_name(status, ERRORS, server="INTERNAL", client="INVALID_ARGUMENT")
    return {"error": {"code": status, "message": message, "status": name}}


stream_error = error


def _parts(reply: Reply, thoughts: list[str], texts: list[str]) -> list[JSON]:
    text_parts: list[JSON] = [{"text": text, "thought": True} for text in thoughts if text]
    text_parts += [{"text": text} for text in texts if text]
    call_parts: list[JSON] = []
    for call in reply.calls:
        arguments = call.value
        if isinstance(arguments, dict):
            call_parts.append({"functionCall": {"id": call.id, "name": call.name, "args": arguments}})
    if reply.reasoning or reply.request.model_is(FROM_3):
        issuer = "vertex" if reply.request.host == "vertex" else "gemini"
        signature = sign(issuer, reply.reasoning)
        if call_parts:
            call_parts[0]["thoughtSignature"] = signature
        elif text_parts:
            text_parts[-1]["thoughtSignature"] = signature
    return text_parts + call_parts


def _response(reply: Reply, parts: list[JSON], **ending: str) -> JSON:
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
    return {"candidates": [candidate], "modelVersion": reply.request.model, "responseId": reply.key[:22]}


def _final_response(reply: Reply, parts: list[JSON]) -> JSON:
    counts = reply.usage
    response = _response(reply, parts, **_ending(reply))
    response["usageMetadata"] = {
        "promptTokenCount": counts.input,
        "candidatesTokenCount": counts.output - counts.reasoning,
        "thoughtsTokenCount": counts.reasoning,
        "cachedContentTokenCount": counts.cache_read,
        "totalTokenCount": counts.total,
    }
    return response


def _ending(reply: Reply) -> dict[str, str]:
    """Gemini never hands over arguments that are not an object: it withholds the call and says why it stopped."""
    finish_reason = FINISH[reply.finish]
    if finish_reason == "STOP":
        for call in reply.calls:
            if not isinstance(call.value, dict):
                message = f"Malformed function call: {call.name}({call.text})"
                return {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": message}
    return {"finishReason": finish_reason}
