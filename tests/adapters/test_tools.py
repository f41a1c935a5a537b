"""Any tool on any provider: names, schemas, choices, each host's deviations, and structured answers."""
# ruff: noqa: E501

import datetime
import json
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from tests.adapters.wires import MODELS, WIRES, adapter, build, call, definition, objects, reply_from
from toolcall import AIMessage, get_adapter, init_chat_model
from toolcall.errors import StructuredOutputValidationError
from toolcall.testing import FakeProvider
from toolcall.tools.forms import as_tools

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")
TARGETS = [*WIRES, "bedrock:us.amazon.nova-pro-v1:0", "groq:openai/gpt-oss-20b"]
INT = {"type": "integer"}
TEXT = {"type": "string"}


def obj(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def sent_schema(body):
    keys = ("parameters", "input_schema", "parametersJsonSchema", "json")
    return next(node[key] for node in objects(body) for key in keys if key in node)


def checked(target, tool, args, **options):
    name = tool["name"] if isinstance(tool, dict) else tool.__name__
    got = reply_from(target, AIMessage(tool_calls=[{"name": name, "args": args}]), tools=[tool], **options)
    return got.tool_calls[0]["args"] if got.tool_calls else got.invalid_tool_calls[0]["kind"]


class Card(BaseModel):
    kind: Literal["card"]
    last4: str = Field(pattern=r"^\d{4}$")


class Bank(BaseModel):
    kind: Literal["bank"]
    note: str = "none"


class Payment(BaseModel):
    method: Annotated[Card | Bank, Field(discriminator="kind")]
    amount: int = Field(gt=0)
    split: tuple[int, str] = (0, "")
    day: datetime.date | None = None


class Tree(BaseModel):
    title: str
    children: list["Tree"] = Field([], description="Subtrees.")


PAY = definition(obj(amount=INT))
OTHER = definition(obj(), "other")
LINKED = {"$defs": {"n": obj(["v"], v=INT, next=ref("n") | {"description": "Next."})}}
# Each with arguments that fit and arguments that do not.
# fmt: off
SCHEMAS = {
    "pydantic union": (Payment, {"method": {"kind": "bank"}, "amount": 1}, {"method": {"kind": "bank"}, "amount": 0}),
    "pydantic recursion": (Tree, {"title": "a", "children": [{"title": "b"}]}, {"title": "a", "children": [{}]}),
    "recursion with siblings": (obj(head=ref("n") | {"description": "Head."}) | LINKED, {"head": {"v": 1, "next": {"v": 2}}}, {"head": {}}),
    "recursion through allOf": (obj(a=ref("a")) | {"$defs": {"a": {"allOf": [ref("b")]}, "b": obj(x={"allOf": [ref("a")]})}}, {"a": {"x": {}}}, {"a": {"x": 1}}),
    "recursion to the root": (obj(child={"$ref": "#"}), {"child": {}}, {"child": 1}),
    "no parameters": ({"type": "object", "additionalProperties": False}, {}, {"a": 1}),
    "map": (obj(tags={"type": "object", "additionalProperties": INT}), {"tags": {"a": 1}}, {"tags": {"a": "x"}}),
    "const and bounds": (obj(v={"const": 2}, n=INT | {"exclusiveMaximum": 5}), {"v": 2, "n": 4}, {"n": 5}),
    "root union": ({"oneOf": [obj(["a"], a=INT), obj(["b"], b=TEXT)]}, {"a": 1}, {}),
    "root condition": (obj(a=INT, b=INT) | {"if": {"required": ["a"]}, "then": {"required": ["b"]}}, {"b": 1}, {"a": 1}),
    "mcp draft 7": (obj(ids={"type": "array"}, url=TEXT | {"format": "uri"}, p={"$ref": "#/properties/url"}) | {"$schema": "http://json-schema.org/draft-07/schema#"}, {"ids": [1, "a"]}, {"p": 1}),
    "openapi nullable": (obj(["a", "b"], a={"allOf": [{"$ref": "#/definitions/A"}], "nullable": True}, b=TEXT | {"enum": ["x"], "nullable": True}) | {"definitions": {"A": obj(x=INT)}}, {"a": None, "b": None}, {"a": 1, "b": "y"}),
    "tuple with a rest": (obj(t={"type": "array", "items": [TEXT], "additionalItems": INT}), {"t": ["a", 1]}, {"t": ["a", "b"]}),
    "keywords as names": (obj(["title"], title=TEXT, type=TEXT, const=INT, properties=INT), {"title": "a", "const": 1}, {"const": 1}),
}
# fmt: on


@pytest.mark.parametrize(("schema", "good", "bad"), SCHEMAS.values(), ids=SCHEMAS)
@pytest.mark.parametrize("strict", [False, True])
def test_schemas_in_every_dialect(schema, good, bad, strict):
    tool = definition(schema) if isinstance(schema, dict) else schema
    for target in TARGETS:
        sent = sent_schema(build(target, tools=[tool], strict=strict)[0])
        assert_references_resolve(sent)
        assert strict or Draft202012Validator(sent).is_valid(good)
        assert checked(target, tool, good, strict=strict) == good
        assert checked(target, tool, bad, strict=strict) == "schema"


def assert_references_resolve(schema):
    defined = {"#", *(f"#/$defs/{name}" for name in schema.get("$defs", ()))}
    assert {node["$ref"] for node in objects(schema) if isinstance(node.get("$ref"), str)} <= defined


LEAVES = [TEXT, INT | {"minimum": 1}, {"const": "a"}, {"enum": [1, "a", None]}, {}, True, False, {"type": "array"}]
LEAVES += [
    {"type": ["string", "null"], "format": "uri"},
    TEXT | {"pattern": "(?=a)", "default": "a"},
    {"type": "object"},
]
LEAVES += [ref("d"), ref("d") | {"description": "D."}, {"$ref": "#"}]


def objects_of(inner):
    properties = st.dictionaries(st.sampled_from(["a", "type", "b c"]), inner, max_size=3)
    return st.builds(lambda found, count: obj(list(found)[:count], **found), properties, st.integers(0, 3))


NODES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        objects_of(inner)
        | inner.map(lambda item: {"type": "array", "items": item, "uniqueItems": True})
        | st.builds(
            lambda key, parts, base: {key: parts, **base},
            st.sampled_from(["anyOf", "oneOf", "allOf", "prefixItems"]),
            st.lists(inner, min_size=1, max_size=2),
            st.sampled_from([{}, {"type": "array"}, obj(a=INT)]),
        )
    ),
    max_leaves=6,
)


@settings(max_examples=100)
@given(objects_of(NODES), objects_of(NODES))
def test_random_schemas_are_accepted_everywhere(root, shared):
    tools = as_tools([definition(root | {"$defs": {"d": shared}})])
    for target in TARGETS:
        for strict in (False, True):
            assert_references_resolve(sent_schema(build(target, tools=tools, strict=strict)[0]))


@pytest.mark.parametrize("wire", WIRES)
def test_an_optional_parameter_stays_optional_under_strict(wire):
    tool = definition(obj(["a"], a=INT, b=INT, inner=obj(["x"], x=INT, y=TEXT)))
    body, notes = build(wire, tools=[tool], strict=True)
    assert "strict" not in notes
    least = {"a": 1, "inner": {"x": 1}}
    nulls = {"a": 1, "b": None, "inner": {"x": 1, "y": None}}
    given = least if Draft202012Validator(sent_schema(body)).is_valid(least) else nulls
    assert Draft202012Validator(sent_schema(body)).is_valid(given)
    assert checked(wire, tool, given, strict=True) == least


def test_strict_tuples_and_budgets():
    sent = sent_schema(build("anthropic", tools=[definition(SCHEMAS["tuple with a rest"][0])], strict=True)[0])
    assert Draft202012Validator(sent).is_valid({"t": ["a", 1]})
    body, notes = build("anthropic", tools=[definition(obj(["a"], a=INT), f"t{n}") for n in range(21)], strict=True)
    assert sum("strict" in tool for tool in body["tools"]) == 20
    assert notes == {"strict": True}
    wide = obj(**{f"p{n}": INT for n in range(15)})
    assert "output_config" in build("anthropic", response_format=wide)[0]
    assert build("anthropic", tools=[definition(wide)], strict=True, response_format=wide)[1]["response_format"]


BOMB = {"$defs": {f"d{n}": obj(a=ref(f"d{n + 1}"), b=ref(f"d{n + 1}")) for n in range(40)} | {"d40": INT}}


@pytest.mark.parametrize(
    ("schema", "rule"),
    [
        (obj(a={"type": "int"}), "not valid JSON Schema"),
        (obj(a=ref("gone")), "points to nothing"),
        (obj(a={"$ref": "http://127.0.0.1:1/a.json"}), "never fetched"),
        (obj(a=ref("a")) | {"$defs": {"a": {"if": ref("a")}}}, "defined as itself"),
        (obj(a=ref("d0")) | BOMB, "expand"),
        ({"type": "array"}, "root must be an object"),
    ],
)
def test_what_cannot_be_expressed_is_refused_with_the_tools_name(schema, rule):
    with pytest.raises(ValueError, match=f"'pay'.*{rule}"):
        build("anthropic", tools=[definition(schema)])


def test_too_many_tools_are_refused():
    with pytest.raises(ValueError, match=r"at most 128 tools.*t128"):
        build("openai-chat", tools=[definition({}, f"t{n}") for n in range(129)])


@pytest.mark.parametrize("wire", WIRES)
def test_aliases_come_back_as_own_names(wire):
    names = ["github.list-issues", "github_list_issues", "x" * 90, "x" * 130, "2fa/支払い"]
    message = AIMessage(tool_calls=[call("", name) for name in names])
    with FakeProvider(lambda request: message) as fake:
        model = fake.model(MODELS[wire]).bind_tools([definition({}, name) for name in names], tool_choice="auto")
        reply = model.invoke("Hi")
        assert [c["name"] for c in reply.tool_calls] == names
        assert [
            c["name"] for chunk in model.stream(["Hi", reply]) for c in chunk.tool_call_chunks if c["name"]
        ] == names


def test_a_refused_parameter_name_gets_an_alias_both_ways():
    tool = definition(obj(["filter[a]"], **{"filter[a]": INT}))
    body = build("anthropic", ["Hi", AIMessage(tool_calls=[call("a", **{"filter[a]": 1})])], [tool])[0]
    (name,) = sent_schema(body)["required"]
    assert body["messages"][1]["content"][0]["input"] == {name: 1}
    assert checked("anthropic", tool, {name: 1}) == {"filter[a]": 1}


BOTH = AIMessage(tool_calls=[call("a"), call("b", "other")])


@pytest.mark.parametrize(
    ("target", "options", "runnable", "lossy"),
    [
        ("cohere", {"tool_choice": "other"}, ["other"], False),
        ("llamacpp:m", {"tool_choice": "other"}, ["other"], False),
        ("ollama:m", {"tool_choice": "other"}, ["other"], True),
        ("anthropic:claude-opus-5-5", {"tool_choice": "other"}, ["other"], True),
        ("anthropic:claude-sonnet-4-5", {"tool_choice": "any", "reasoning_effort": "low"}, ["pay", "other"], True),
        ("deepseek:deepseek-v4", {"tool_choice": "any"}, ["pay", "other"], True),
        ("together:deepseek-ai/DeepSeek-V4", {"tool_choice": "any"}, ["pay", "other"], True),
        ("vllm:openai/gpt-oss-20b", {"tool_choice": "any"}, ["pay", "other"], True),
        ("cohere:command-r-plus", {"tool_choice": "any"}, ["pay", "other"], True),
        ("bedrock", {"tool_choice": "none"}, [], False),
        ("ollama:m", {"tool_choice": "none"}, [], False),
        *((wire, {"parallel_tool_calls": False}, ["pay"], False) for wire in ("cohere", "gemini", "bedrock")),
    ],
)
def test_what_a_provider_lacks_is_emulated(target, options, runnable, lossy):
    notes = build(target, ["Hi", BOTH], [PAY, OTHER], **options)[1]
    assert notes[next(iter(options))] is lossy
    assert [c["name"] for c in reply_from(target, BOTH, tools=[PAY, OTHER], **options).tool_calls] == runnable


@pytest.mark.parametrize(
    "target",
    [
        *WIRES,
        "azure:gpt-5",
        "vertex:gemini-2.5-pro",
        "groq:m",
        "deepseek:deepseek-v4",
        "openrouter:anthropic/claude-opus-5.5",
    ],
)
def test_every_choice_and_setting_is_accepted(target):
    common = {
        "temperature": 0,
        "top_p": 1,
        "top_k": 5,
        "max_tokens": 4000,
        "stop": "x",
        "seed": 1,
        "prompt_cache": "1h",
    }
    for choice in ("auto", "any", "none", "pay"):
        for more in ({}, common, {"reasoning_effort": "low", **common}, {"response_format": Card}):
            body = build(target, ["Hi", BOTH], [PAY, OTHER], tool_choice=choice, parallel_tool_calls=False, **more)[0]
            assert ("4000" in json.dumps(body)) == ("max_tokens" in more)


def test_provider_side_tools():
    search = {"type": "web_search_20260318", "name": "web_search"}
    bash = {"type": "bash_20250124", "name": "bash"}
    assert build("anthropic", tools=[search])[0]["tools"] == [search]
    body, notes = build("openai-responses", tools=[PAY, search], tool_choice="web_search")
    assert len(body["tools"]) == 1
    assert notes == {"provider_tool": True, "tool_choice": True}
    assert checked("anthropic", bash, {"command": "ls"}) == {"command": "ls"}
    assert build("gemini:gemini-2.5-pro", tools=[PAY, {"googleSearch": {}}])[1] == {"provider_tool": True}


@pytest.mark.parametrize(
    ("target", "options", "there", "absent"),
    [
        ("openai:gpt-5", {"temperature": 0}, "", "temperature"),
        ("openai:gpt-5.1", {"temperature": 0}, "temperature", "effort"),
        ("openai:gpt-5.1-codex", {"temperature": 0}, "", "temperature"),
        ("openai:gpt-4o", {"reasoning_effort": "low"}, "", "effort"),
        ("openai-chat:o3", {"max_tokens": 9}, "max_completion_tokens", '"max_tokens'),
        ("azure:Mistral-Large-3", {"max_tokens": 9}, '"max_tokens', "max_completion_tokens"),
        ("anthropic:claude-sonnet-4-20250514", {"reasoning_effort": "low", "strict": True}, "budget_tokens", "strict"),
        ("anthropic:claude-haiku-4-5-20251001", {"reasoning_effort": "low"}, "budget_tokens", "adaptive"),
        ("anthropic:claude-opus-4-6", {"reasoning_effort": "low", "tool_choice": "any"}, '"any"', "budget_tokens"),
        ("anthropic:claude-3-5-haiku-latest", {"reasoning_effort": "low"}, "8192", "thinking"),
        ("anthropic:claude-fable-5-1", {"tool_choice": "any"}, "must answer", '"any"'),
        ("bedrock:us.anthropic.claude-3-7-sonnet-20250219-v1:0", {"temperature": 0}, "temperature", "thinking"),
        ("bedrock:global.anthropic.claude-opus-4-7", {"temperature": 0}, "", "temperature"),
        ("gemini:gemini-2.5-flash", {"reasoning_effort": "low"}, "thinkingBudget", "thinkingLevel"),
        ("gemini:gemini-3.1-pro-preview", {"reasoning_effort": "low"}, "thinkingLevel", "thinkingBudget"),
        ("cohere:command-a-03-2025", {"reasoning_effort": "low"}, "", "thinking"),
        ("fireworks:m", {"response_format": Card}, "context_length_exceeded_behavior", "response_format"),
        ("ollama:m", {"strict": True, "tool_choice": "auto"}, "", "strict"),
        ("deepseek:deepseek-chat", {"tool_choice": "any", "max_tokens": 9}, '"required"}', "max_completion_tokens"),
    ],
)
def test_facts_about_real_model_names(target, options, there, absent):
    text = json.dumps(build(target, tools=[PAY], **options)[0])
    assert there in text
    assert absent not in text


def test_chat_completions_points_to_responses_and_facts_can_be_overridden():
    with pytest.raises(ValueError, match="openai:gpt-6"):
        build("openai-chat:gpt-6", tools=[PAY])
    speaker, model = adapter("ollama:m")
    assert speaker.build_request(model, "Hi", [PAY], tool_choice="any", profile={"tool_choices": ["any"]})[
        "tool_choice"
    ]
    with pytest.raises(ValueError, match="Unknown provider 'claude-proxy'"):
        init_chat_model("claude-proxy:m")


@dataclass
class Point:
    x: int
    y: int = 7


class Pair(TypedDict):
    x: int


NESTED_LISTS = {"type": "array", "items": {"anyOf": [INT, {"$ref": "#"}]}}
ANSWERS = {
    "pydantic": (Tree, {"title": "a"}, Tree(title="a")),
    "dataclass": (Point, {"x": 1}, Point(1)),
    "typed dict": (Pair, {"x": 1}, {"x": 1}),
    "json schema": (obj(["x"], x=INT) | {"title": "An answer"}, {"x": 1}, {"x": 1}),
    "function": ({"type": "function", "function": definition(obj(["x"], x=INT))}, {"x": 1}, {"x": 1}),
    "list": (list[Point], {"value": [{"x": 1}]}, [Point(1)]),
    "union": (Card | Bank, {"value": {"kind": "bank"}}, Bank(kind="bank")),
    "recursive array": (NESTED_LISTS, {"value": [1, [2]]}, [1, [2]]),
    "reference to a scalar": (ref("n") | {"$defs": {"n": INT}}, {"value": 1}, 1),
}


def answering(value):
    def reply(request):
        tools = request.body.get("tools") or request.body.get("toolConfig")
        names = [node["name"] for node in objects(tools) if isinstance(node.get("name"), str)]
        return AIMessage(tool_calls=[{"name": names[0], "args": value}]) if names else json.dumps(value)

    return reply


@pytest.mark.parametrize("target", [*MODELS.values(), "deepseek:deepseek-v4"])
def test_structured_output_for_every_kind_of_schema(target):
    script = {}
    with FakeProvider(lambda request: script["reply"](request)) as fake:
        model = fake.model(target)
        for schema, sent, expected in ANSWERS.values():
            for method in ("auto", "function_calling"):
                structured = model.with_structured_output(schema, method=method)
                script["reply"] = answering(sent)
                assert structured.invoke("Hi") == expected
                script["reply"] = answering({"wrong": 1})
                with pytest.raises(StructuredOutputValidationError):
                    structured.invoke("Hi")


@pytest.mark.parametrize(
    ("schema", "strict", "native"),
    [(Card, None, True), (Card, False, False), (Tree, None, False), ({"type": "object"}, None, False)],
)
def test_an_answer_that_anthropic_cannot_enforce_goes_through_a_tool(schema, strict, native):
    with FakeProvider([AIMessage('{"kind": "ca', finish_reason="length")]) as fake:
        got = fake.model("anthropic").with_structured_output(schema, strict=strict, include_raw=True).invoke("Hi")
    assert ("output_config" in fake.requests[0].body) == native
    assert ("tools" in fake.requests[0].body) == (not native)
    assert got["parsed"] is None
    assert "raise max_tokens" in str(got["parsing_error"])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("keyword", "value", "is_sent"),
    [
        ("pattern", r"^(?:[a-z\]]|\.){2,30}$", True),
        ("pattern", r"^(?!-)[a-z-]+$", False),
        ("pattern", r"[a-z]+", False),
        ("pattern", r"^\d+$", False),
        ("pattern", r"^[a\-b]$", False),
        ("pattern", r"^a{1,5000}$", False),
        ("maxLength", 2000, False),
    ],
)
def test_llamacpp_is_sent_only_what_its_grammar_can_hold(keyword, value, is_sent, strict):
    tool = definition(obj(["to"], to={**TEXT, keyword: value}))
    body = get_adapter("llamacpp").build_request("m", "Hi", [tool], strict=strict)
    assert (keyword in sent_schema(body)["properties"]["to"]) == is_sent
    assert checked("llamacpp:m", tool, {"to": "!" * 2001}, strict=strict) == "schema"
