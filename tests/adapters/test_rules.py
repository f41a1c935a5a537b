"""Each rule refuses a bad request and accepts the mended one. The requests are written here, not recorded."""

import pytest

from toolcall.adapters.fakes import WIRES, render, violations
from toolcall.messages import AIMessage

CHAT, RESPONSES, ANTHROPIC, MISTRAL, COHERE, GEMINI, BEDROCK = WIRES
MODELS = {
    CHAT: "gpt-4.1",
    RESPONSES: "gpt-4.1",
    ANTHROPIC: "claude-sonnet-4-5",
    MISTRAL: "mistral-large-latest",
    COHERE: "command-a-03-2025",
    GEMINI: "gemini-2.5-flash",
    BEDROCK: "anthropic.claude-sonnet-4-5",
}
ID = "abcdefghi"
OTHER_ID = "rstuvwxyz"
STRING = {"type": "string"}


def obj(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def user(wire, text="Hi", role="user"):
    if wire == GEMINI:
        return {"role": role, "parts": [{"text": text}]}
    return {"role": role, "content": [{"text": text}] if wire == BEDROCK else text}


def said(wire, text="Hello"):
    return user(wire, text, "model" if wire == GEMINI else "assistant")


def call(wire, id=ID, args=None, before=(), **extra):
    text, value = ("{}", {}) if args is None else (args, args)
    if wire == RESPONSES:
        return {"type": "function_call", "call_id": id, "name": "f", "arguments": text, **extra}
    if wire == ANTHROPIC:
        return {"role": "assistant", "content": [*before, {"type": "tool_use", "id": id, "name": "f", "input": value}]}
    if wire == GEMINI:
        return {"role": "model", "parts": [{"functionCall": {"id": id, "name": "f", "args": value}, **extra}]}
    if wire == BEDROCK:
        return {"role": "assistant", "content": [*before, {"toolUse": {"toolUseId": id, "name": "f", "input": value}}]}
    calls = [{"id": id, "type": "function", "function": {"name": "f", "arguments": text}}]
    return {"role": "assistant", "tool_calls": calls, **extra}


def result(wire, id=ID, before=(), **extra):
    if wire == RESPONSES:
        return {"type": "function_call_output", "call_id": id, "output": "ok", **extra}
    if wire == ANTHROPIC:
        block = {"type": "tool_result", "tool_use_id": id, "content": "ok", **extra}
        return {"role": "user", "content": [*before, block]}
    if wire == GEMINI:
        return {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"output": "ok"}, **extra}}]}
    if wire == BEDROCK:
        block = {"toolResult": {"toolUseId": id, "content": [{"text": "ok"}], **extra}}
        return {"role": "user", "content": [*before, block]}
    return {"role": "tool", "tool_call_id": id, "content": "ok", **extra}


def turn(wire, id=ID, **fields):
    return [call(wire, id, **fields), result(wire, id)]


def request(wire, history=None, names=("f",), schema=None, tool=(), choice=None, **fields):
    """A request whose `history` follows one user message. `tool` holds more fields for each tool."""
    messages = [user(wire), *(turn(wire) if history is None else history)]
    key = {ANTHROPIC: "input_schema", GEMINI: "parametersJsonSchema", BEDROCK: "inputSchema"}.get(wire, "parameters")
    schema = schema or obj(a=STRING)
    tools = [{"name": name, key: {"json": schema} if wire == BEDROCK else schema, **dict(tool)} for name in names]
    if wire == RESPONSES:
        body = {"input": messages, "tools": [{"type": "function", **tool} for tool in tools]}
    elif wire == ANTHROPIC:
        body = {"messages": messages, "tools": tools, "max_tokens": 4096}
    elif wire == GEMINI:
        body = {"contents": messages, "tools": [{"functionDeclarations": tools}]}
    elif wire == BEDROCK:
        config = {"tools": [{"toolSpec": tool} for tool in tools]} | ({"toolChoice": choice} if choice else {})
        body = {"messages": messages, "toolConfig": config}
    else:
        body = {"messages": messages, "tools": [{"type": "function", "function": tool} for tool in tools]}
    if choice and wire != BEDROCK:
        body |= {"toolConfig": {"functionCallingConfig": choice}} if wire == GEMINI else {"tool_choice": choice}
    if not names:
        del body["toolConfig" if wire == BEDROCK else "tools"]
    return body | fields


def judge(wire, model="", host="", headers=None, **changes):
    return violations(wire, request(wire, **changes), model or MODELS[wire], host=host, headers=headers)


def h(*messages):
    return {"history": list(messages)}


def many(count):
    return {"names": ["f", *(f"t{index}" for index in range(count - 1))]}


def strict(wire, schema):
    return {"schema": schema} | ({"strict_tools": True} if wire == COHERE else {"tool": {"strict": True}})


def nested(depth):
    return obj(a=nested(depth - 1)) if depth else STRING


THOUGHT = AIMessage("Hello", reasoning="Let me think.", tool_calls=[{"name": "f", "id": ID}])
THINKING = render(ANTHROPIC, THOUGHT)["content"][0]
REASONING, MESSAGE_ITEM, CALL_ITEM = render(RESPONSES, THOUGHT)["output"]
BEDROCK_THOUGHT = render(BEDROCK, THOUGHT)["output"]["message"]["content"][0]
GEMINI_SIGNATURE = render(GEMINI, THOUGHT)["candidates"][0]["content"]["parts"][-1]["thoughtSignature"]
MISTRAL_THOUGHT = render(MISTRAL, THOUGHT)["choices"][0]["message"]["content"][0]
BOUND = render(ANTHROPIC, THOUGHT, model="claude-opus-5-5", request=request(ANTHROPIC, []))["content"][0]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
MANUAL = {"type": "enabled", "budget_tokens": 1024}
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
OLD_VERSION = {"anthropic-version": "2023-06-01"}
TREE = obj(a={"$ref": "#/$defs/A"}) | {"$defs": {"A": obj(b={"$ref": "#/$defs/B"}), "B": obj(a={"$ref": "#/$defs/A"})}}
CHAIN = TREE | {"$defs": TREE["$defs"] | {"B": STRING}}
JSON_MODE = {"response_format": {"type": "json_object"}}


def shared_cases():
    """Rows of: wire, words of the refusal, what both requests have, the bad part, the mended part."""
    for w in WIRES:
        yield w, "has no result", {}, h(call(w), user(w)), h(*turn(w), user(w))
        yield w, "does not answer", {}, h(said(w), result(w)), h(said(w), user(w))
        yield w, "does not answer", {}, h(*turn(w), result(w)), h(*turn(w))
        yield w, "tool name", {}, {"names": ["list issues"]}, {"names": ["list_issues"]}
        yield w, "unknown field 'nonsense'", {}, {"nonsense": 1}, {}
        yield w, "role must be", {}, h(user(w, role="human"), user(w)), h(user(w))
        yield w, "malformed", {}, h("Hi"), h(user(w))
        yield w, "arguments must be", {}, h(*turn(w, args=[1])), {}
        if w != RESPONSES:
            yield w, "directly", {}, h(call(w), user(w), said(w), result(w)), {}
    for w, limit in {CHAT: 64, RESPONSES: 64, ANTHROPIC: 128, MISTRAL: 64, GEMINI: 128, BEDROCK: 64}.items():
        yield w, "tool name", {}, {"names": ["x" * (limit + 1)]}, {"names": ["x" * limit]}
    for w, limit in {CHAT: 40, RESPONSES: 64, MISTRAL: 9, BEDROCK: 64}.items():
        yield w, "call id", {}, h(*turn(w, "x" * (limit + 1))), h(*turn(w, "x" * limit))
    for w in (ANTHROPIC, MISTRAL, BEDROCK):
        yield w, "call id", {}, h(*turn(w, "abcd|efgh")), {}
    for w in (ANTHROPIC, COHERE, BEDROCK):
        yield w, "must be unique", {}, h(*turn(w), *turn(w)), h(*turn(w), *turn(w, OTHER_ID))
        yield w, "blank" if w != COHERE else "needs content", {}, h(said(w, " \n"), user(w)), h(said(w), user(w))
    for w in (ANTHROPIC, GEMINI, BEDROCK):
        yield w, "must be unique", {}, {"names": ["f", "f"]}, {"names": ["f", "g"]}
    for w in (MISTRAL, COHERE):
        yield w, "JSON object", {}, h(*turn(w, args="")), {}
        yield w, "needs content", {}, h(said(w, ""), user(w)), h(said(w), user(w))
    for w in (CHAT, RESPONSES, ANTHROPIC, GEMINI, BEDROCK):
        yield w, "root must", {}, {"schema": STRING}, {}
    for w in (CHAT, RESPONSES, ANTHROPIC, BEDROCK):
        yield w, "root may not", {}, {"schema": obj() | {"anyOf": [obj()]}}, {"schema": obj(a={"anyOf": [obj()]})}
    for w in (ANTHROPIC, MISTRAL):
        yield w, "schema is invalid", {}, {"schema": obj(a={"type": "str"})}, {}
    named = {
        CHAT: lambda name: {"type": "function", "function": {"name": name}},
        MISTRAL: lambda name: {"type": "function", "function": {"name": name}},
        RESPONSES: lambda name: {"type": "function", "name": name},
        ANTHROPIC: lambda name: {"type": "tool", "name": name},
        GEMINI: lambda name: {"mode": "ANY", "allowedFunctionNames": [name]},
        BEDROCK: lambda name: {"tool": {"name": name}},
    }
    for w, form in named.items():
        yield w, "not among the tools", {}, {"choice": form("g")}, {"choice": form("f")}
    for w, bad, good in [
        (CHAT, "any", "required"),
        (RESPONSES, "any", "required"),
        (ANTHROPIC, {"type": "required"}, {"type": "any"}),
        (MISTRAL, "REQUIRED", "any"),
        (COHERE, "auto", "REQUIRED"),
        (GEMINI, {"mode": "REQUIRED"}, {"mode": "ANY"}),
        (BEDROCK, {"none": {}}, {"any": {}}),
    ]:
        yield w, "must be", {}, {"choice": bad}, {"choice": good}
        if w not in (BEDROCK, MISTRAL):
            yield w, "only allowed with", {"choice": good}, {"names": []}, {}


def strict_cases():
    refused = [
        ({"oneOf": [STRING]}, (CHAT, RESPONSES, ANTHROPIC, COHERE)),
        (STRING | {"pattern": "(?=a)"}, (CHAT, RESPONSES, ANTHROPIC, COHERE, BEDROCK)),
        (STRING | {"pattern": r"(a)\1"}, (ANTHROPIC, BEDROCK)),
        (STRING | {"format": "binary"}, (CHAT, RESPONSES, ANTHROPIC, COHERE)),
        (STRING | {"maxLength": 3}, (ANTHROPIC, COHERE)),
        ({"type": "integer", "minimum": 0}, (ANTHROPIC, COHERE, BEDROCK)),
        ({"type": "array", "items": STRING, "minItems": 2}, (ANTHROPIC, COHERE, BEDROCK)),
        ({"type": "array", "items": STRING, "uniqueItems": True}, (CHAT, RESPONSES, ANTHROPIC)),
        ({"type": "array", "items": {}}, (CHAT, RESPONSES)),
        ({"type": "object", "additionalProperties": STRING}, (CHAT, RESPONSES, ANTHROPIC, COHERE)),
        (obj(b=STRING) | {"required": []}, (CHAT, RESPONSES, COHERE)),
        ({"$ref": "#", "description": "Again."}, (CHAT, RESPONSES, ANTHROPIC)),
        ({"$ref": "#/properties/b"}, (CHAT, RESPONSES)),
        (STRING | {"anyOf": [STRING]}, (ANTHROPIC,)),
    ]
    for node, wires in refused:
        for w in wires:
            # Properties that are named like keywords are not keywords.
            yield w, "strict mode", {}, strict(w, obj(a=node)), strict(w, obj(oneOf=STRING, minimum=STRING))
            yield w, "strict mode", {}, strict(w, obj(a=node)), {"schema": obj(a=node)}
    fields = {f"p{index}": STRING for index in range(201)}
    unions = {f"p{index}": {"type": ["string", "null"]} for index in range(17)}
    yield CHAT, "too many levels", {}, strict(CHAT, nested(11)), strict(CHAT, nested(10))
    yield ANTHROPIC, "recursion", {}, strict(ANTHROPIC, TREE), strict(ANTHROPIC, CHAIN)
    yield ANTHROPIC, "too many strict tools", strict(ANTHROPIC, obj()), many(21), many(20)
    yield ANTHROPIC, "too many union", {}, strict(ANTHROPIC, obj(**unions)), {"schema": obj(**unions)}
    loose = obj(**fields) | {"required": []}
    yield ANTHROPIC, "too many optional", {}, strict(ANTHROPIC, loose), strict(ANTHROPIC, obj(**fields))
    yield COHERE, "too many fields", {}, strict(COHERE, obj(**fields)), {"schema": obj(**fields)}


def openai_cases():
    for w in (CHAT, RESPONSES):
        yield w, "needs items", {}, {"schema": obj(a={"type": "array"})}, {"schema": obj(a=STRING)}
        yield w, "'temperature' is not supported", {"temperature": 0}, {"model": "gpt-5"}, {}
        yield w, "between 0 and 2", {}, {"temperature": -1}, {"temperature": 2}
    w = CHAT
    yield w, "too many tools", {}, many(129), many(128)
    yield w, "max_completion_tokens", {"model": "o3"}, {"max_tokens": 9}, {"max_completion_tokens": 9}
    yield w, "use /v1/responses", {"model": "gpt-5.6"}, {}, {"reasoning_effort": "none"}
    yield w, "use /v1/responses", {"model": "gpt-5.4"}, {"reasoning_effort": "low"}, {}
    yield w, "tool message's part", {}, h(call(w), result(w, content=[IMAGE])), h(*turn(w), user(w, [IMAGE]))
    yield w, "needs content", {}, h(said(w, None)), h(said(w))
    yield w, "empty list", {}, h(said(w) | {"tool_calls": []}), h(said(w))
    yield w, "only allowed with stream", {"stream_options": {"include_usage": True}}, {}, {"stream": True}
    yield w, "call id", h(*turn(w, "x" * 50)), {}, {"host": "groq"}
    yield w, "unknown field", {"enable_thinking": True}, {}, {"model": "qwen3"}
    thought = h(*turn(w, reasoning_content=""))
    yield w, "'reasoning_content'", thought, {"host": "cerebras"}, {"host": "deepseek"}
    yield w, "reasoning_content must", {"host": "deepseek"}, {}, thought
    yield w, "Thinking mode", {"host": "deepseek", "choice": "required", **thought}, {}, {"model": "deepseek-chat"}
    yield w, "combined with tools", JSON_MODE, {"host": "groq"}, {}
    w = RESPONSES
    reply = [MESSAGE_ITEM, CALL_ITEM, result(RESPONSES)]
    whole = h(REASONING, *reply)
    yield w, "required following item", {}, h(REASONING, said(w), user(w)), whole
    yield w, "required 'reasoning' item", {}, h(*reply), h(said(w), *turn(w))
    yield w, "not found", {"store": False}, h(REASONING | {"encrypted_content": None}, *reply), whole
    yield w, "comes from anthropic", {}, h(REASONING | {"encrypted_content": THINKING["signature"]}, *reply), whole
    yield w, "item id", {}, h(REASONING, *reply, REASONING, *reply), whole
    yield w, "does not answer", h(result(w)), {}, {"previous_response_id": "resp_1"}
    parts = [h(said(w, [{"type": kind, "text": "Hello"}])) for kind in ("input_text", "output_text")]
    yield w, "type of a part", {}, *parts


def anthropic_cases():
    w = ANTHROPIC
    text = {"type": "text", "text": "Note"}
    thought = h(*turn(w, before=[THINKING]))
    yield w, "'max_tokens' is required", {}, {"max_tokens": None}, {}
    yield w, "between 1 and 64000", {"max_tokens": 100_000}, {}, {"model": "claude-sonnet-4-6"}
    yield w, "temperature is not", {"temperature": 0}, {}, {"headers": OLD_VERSION}
    yield w, "`top_p` is deprecated", {"top_p": 0.5, "headers": OLD_VERSION}, {"model": "claude-opus-4-7"}, {}
    forced = {"model": "claude-sonnet-4-6", "choice": {"type": "any"}}
    yield w, "forces tool use", forced, {"thinking": MANUAL}, {"thinking": {"type": "adaptive"}}
    yield w, "are not supported", forced, {"model": "claude-opus-5-5"}, {"model": "claude-opus-5"}
    yield w, "budget_tokens", {"thinking": MANUAL}, {"max_tokens": 1024}, {}
    choices = [{"choice": {"type": kind, "disable_parallel_tool_use": True}} for kind in ("none", "auto")]
    yield w, "unknown field", {}, *choices
    yield w, "not null", {}, {"tools": None}, {}
    yield w, "the property", {}, {"schema": obj(**{"a b": STRING})}, {}
    yield w, "cache_control", {"tool": {"cache_control": {"type": "ephemeral"}}}, many(5), many(4)
    yield w, "come first", {}, h(call(w), user(w), result(w)), h(*turn(w), user(w))
    yield w, "error result", {}, *(h(call(w), result(w, is_error=True, content=words)) for words in ("", "No"))
    yield w, "may not be empty", {}, h(said(w, []), user(w)), h(said(w), user(w))
    yield w, "prefill", h(said(w)), {"model": "claude-opus-4-6"}, {}
    yield w, "system message", h(user(w, role="system")), {}, {"model": "claude-opus-4-8"}
    yield w, "not allowed in a turn", {}, h(said(w, [{"type": "document"}]), user(w)), h(said(w, [text]), user(w))
    yield w, "block type", {}, h(user(w, [IMAGE])), h(user(w, [text]))
    yield w, "no signature", {}, h(*turn(w, before=[THINKING | {"signature": ""}])), thought
    yield w, "was changed", {}, h(*turn(w, before=[THINKING | {"thinking": "Edited."}])), thought
    yield w, "comes from gemini", {}, h(*turn(w, before=[THINKING | {"signature": GEMINI_SIGNATURE}])), thought
    first = said(w, [THINKING, text])
    yield w, "merged", {}, h(first, *thought["history"]), h(first, user(w), *thought["history"])
    bound = {"model": "claude-opus-5-5", **h(*turn(w, before=[BOUND]))}
    yield w, "bound to a different conversation", bound, many(2), {"tool": {"cache_control": {"type": "ephemeral"}}}
    yield w, "bound to a different conversation", bound | {"system": "New."}, {}, {"thinking": DROP}
    beta = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
    yield (
        w,
        "needs the header",
        {"model": "claude-opus-5-5", "thinking": DROP},
        {"headers": OLD_VERSION},
        {"headers": beta},
    )


def other_cases():
    w = MISTRAL
    yield w, "unknown field 'name'", {}, h(user(w) | {"name": "a"}), h(user(w))
    yield w, "may not follow", {}, h(*turn(w), user(w, role="system"), user(w)), h(user(w, role="system"), user(w))
    yield w, "last message", {}, h(said(w)), h(said(w) | {"prefix": True})
    foreign = MISTRAL_THOUGHT | {"signature": THINKING["signature"]}
    yield w, "comes from anthropic", {}, h(*turn(w, content=[foreign])), h(*turn(w, content=[MISTRAL_THOUGHT]))
    w = COHERE
    yield w, "tool name", {}, {"names": ["list-issues"]}, {"names": ["list_issues"]}
    yield w, "unknown field 'strict'", {}, {"tool": {"strict": True}}, {"strict_tools": True}
    yield w, "may not hold text", {}, h(*turn(w, content="Hello")), h(said(w), *turn(w))
    yield w, "tool_plan", h(*turn(w, tool_plan="Call f.")), {"model": "command-a-plus-05-2026"}, {}
    yield w, "combined with tools", JSON_MODE, {}, {"names": []}
    yield w, "tool message's part", {}, h(call(w), result(w, content=[IMAGE])), {}
    w = GEMINI
    three = {"model": "gemini-3-flash-preview"}
    yield w, "tool name", {}, {"names": ["1st"]}, {"names": ["github.list-issues:v2"]}
    yield w, "too many tools", {}, many(513), many(512)
    yield w, "thought_signature", three, {}, h(*turn(w, thought_signature="skip_thought_signature_validator"))
    yield w, "thought_signature", three, {}, h(*turn(w), said(w), user(w))
    yield w, "comes from gemini", h(*turn(w, thoughtSignature=GEMINI_SIGNATURE)), {"host": "vertex"}, {}
    yield w, "must follow a user turn", {}, h(said(w), *turn(w)), {}
    both = [{**part(w), "parts": part(w)["parts"] * 2} for part in (call, result)]
    yield w, "has no result", {}, h(both[0], result(w), result(w)), h(*both)
    yield w, "may not be empty", {}, h({"role": "model", "parts": []}, user(w)), {}
    yield w, "one kind of data", {}, h({"role": "user", "parts": [{}]}), {}
    yield w, "must be an object", {}, h(call(w), result(w, response="ok")), {}
    yield w, "$ref", {}, *(h(call(w), result(w, response={"output": v})) for v in ([{"$ref": "#"}], '{"$ref": "#"}'))
    media = result(w, parts=[{"inlineData": {"mimeType": "image/png", "data": "AA=="}}])
    yield w, "before Gemini 3", h(call(w, thoughtSignature=GEMINI_SIGNATURE), media), {}, three
    yield w, "before Gemini 3", {"generationConfig": {"responseMimeType": "application/json"}, **h()}, {}, three
    yield w, "'const'", {}, {"tool": {"parameters": obj(a={"const": 1})}}, {"schema": obj(a={"enum": [1]})}
    w = BEDROCK
    yield w, "toolConfig must be defined", {"names": []}, {}, h()
    yield w, "'tools' is required", {}, {"toolConfig": {"tools": []}}, {}
    yield w, "description", {}, {"tool": {"description": ""}}, {"tool": {"description": "Does f."}}
    yield w, "start with a user", {}, {"messages": [said(w), user(w)]}, {}
    yield w, "blank", {}, {"system": [{"text": ""}]}, {"system": [{"text": "Be brief."}]}
    yield w, "forces tool use", {"choice": {"any": {}}}, {"additionalModelRequestFields": {"thinking": MANUAL}}, {}
    yield w, "temperature", {"inferenceConfig": {"temperature": 0}}, {"model": "anthropic.claude-opus-4-7"}, {}
    mixed = h(call(w), result(w, before=[{"text": "Note"}]))
    yield w, "alone", mixed, {"model": "meta.llama4-scout"}, {"model": "amazon.nova-pro"}
    yield w, "come first", mixed, {}, {"model": "amazon.nova-pro"}
    for words, signature in [("no signature", ""), ("comes from anthropic", THINKING["signature"])]:
        block = {"reasoningContent": {"reasoningText": {"text": THOUGHT.reasoning, "signature": signature}}}
        yield w, words, {}, h(*turn(w, before=[block])), h(*turn(w, before=[BEDROCK_THOUGHT]))


CASES = [*shared_cases(), *strict_cases(), *openai_cases(), *anthropic_cases(), *other_cases()]


@pytest.mark.parametrize(("wire", "words", "both", "bad", "mended"), CASES, ids=[f"{c[0]}: {c[1]}" for c in CASES])
def test_rule(wire, words, both, bad, mended):
    assert words in "\n".join(judge(wire, **both | bad))
    assert judge(wire, **both | mended) == []


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("body", [{}, [], None, {"messages": 1, "input": [1], "contents": 1}, {"tools": [{}]}])
def test_a_malformed_body_is_refused_without_an_exception(wire, body):
    assert violations(wire, body, "model")


def test_an_unknown_wire_is_named():
    with pytest.raises(ValueError, match="no wire 'openai'.*openai-chat"):
        violations("openai", {})
