"""What people write in docstrings, tool dicts and JSON Schemas reaches the model and is enforced, or is refused."""

import json

import pytest

from tests.core.test_tools import SCHEMA, bind, shown
from toolcall import get_adapter, tool
from toolcall.testing import FakeProvider
from toolcall.tools.docstrings import read_docstring
from toolcall.tools.schema import Schema

GOOGLE = "Args:\n    cents: The amount,\n        net.\n"
NUMPY = "Parameters\n----------\ncents : int\n    The amount,\n    net.\n"
SPHINX = ":param cents: The amount,\n    net.\n"
SECTIONS = [
    GOOGLE,
    f"{GOOGLE}\nReturns:\n    A receipt.\n\nRaises:\n    ValueError: If it is late.\n",
    NUMPY,
    f"{NUMPY}\nReturns\n-------\nlist of str\n    A receipt.\n",
    NUMPY.replace(" : int", ""),
    SPHINX,
    SPHINX.replace("    ", ""),
    f"{SPHINX}:type cents: int\n:returns: A receipt.\n:rtype: str\n",
]


@pytest.mark.parametrize("section", SECTIONS)
@pytest.mark.parametrize(
    "after",
    [
        "Never twice.",
        "Never twice\nin one day",
        "IMPORTANT: Never twice.",
        "IMPORTANT: Never twice\n    in one day.",
        "Rules:\n    - Never twice.\n\n    - Ask first.",
        ".. warning:: Never twice\n    in one day.",
        "Warnings\n--------\nNever twice.",
    ],
)
def test_text_after_the_parameters_is_kept(section, after):
    description, notes = read_docstring(f"Pay.\n\n{section}\n{after}")
    assert description == f"Pay.\n\n{after}"
    assert {name: " ".join(note.split()) for name, note in notes.items()} == {"cents": "The amount, net."}


@pytest.mark.parametrize(
    "text",
    [
        "Args:\n    a: One.\nAsk first.\n\nReturns:\n    It.",
        "Parameters\n----------\nb, c\nd: int\n    Two.\ne : int\na: int\n    One.\n\nAsk first.",
        "Parameters\n----------\na : int\n    One.\n\nAsk first.\n\nReturns\n-------\nint\n    It.",
        "Parameters\n----------\na : int\n    One.\n\nReturns\n-------\nint\n    It.\n\nAsk first.",
        ":param a: One.\n\nAsk first.\n\n:returns: It.",
    ],
)
def test_text_between_sections_is_kept(text):
    description, notes = read_docstring(f"Pay.\n\n{text}")
    assert (description, notes["a"]) == ("Pay.\n\nAsk first.", "One.")


def test_a_warning_indented_among_the_parameters_is_kept():
    text = f"Pay.\n\n{GOOGLE}    note: For the payee.\n\n    IMPORTANT: Never twice."
    assert read_docstring(text)[0] == "Pay.\n\nIMPORTANT: Never twice."


@pytest.mark.parametrize(
    "holder", [{"parametersJsonSchema": SCHEMA}, {"parameters_json_schema": SCHEMA}, {"inputSchema": {"json": SCHEMA}}]
)
def test_gemini_and_bedrock_definitions(holder):
    assert shown({"name": "add", **holder})["parameters"] == SCHEMA
    with FakeProvider(['{"a": "1"}']) as fake:
        assert fake.model("openai").with_structured_output({"name": "add", **holder}).invoke("Add.") == {"a": 1}


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: bind({"name": "add", "schema": SCHEMA}), "'schema'.*under \"parameters\""),
        (lambda: bind({"name": "add", "parameter_definitions": {"a": {"type": "int"}}}), "'parameter_definitions'"),
        (lambda: bind({"type": "function", "function": {"name": "add", "args": ["a"]}}), "'args'"),
        (lambda: bind({"name": "add", "parameters": SCHEMA["properties"]}), "'add'.*'a' is not.*\"properties\""),
        (lambda: bind({"name": "add", "parameters": {"items": {}, "a": "int"}}), "'a' is not"),
        (lambda: tool(description="Add.", args_schema=SCHEMA["properties"])(lambda **given: 1), "'a' is not"),
        (lambda: bind().with_structured_output(SCHEMA["properties"]), "'a' is not"),
        (lambda: Schema({"properties": {"a": {"pattern": "^[a-"}}}), "pattern.*rewrite"),
        (lambda: Schema({"patternProperties": {r"(?=a)\p{L}": {}}}), "pattern.*rewrite"),
    ],
)
def test_a_schema_that_would_be_lost_is_refused(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()


@pytest.mark.parametrize(
    "rest",
    [{}, {"cache_control": {"type": "ephemeral"}}, {"defer_loading": True}, {"parameters": {}, "custom": {"a": 1}}],
)
def test_a_tool_may_have_no_parameters(rest):
    assert shown({"name": "ping", **rest})["parameters"]["properties"] == {}


NAMES = {"patternProperties": {r"^\p{Lu}+$": {"type": "number"}, "^x$": {}}, "additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"multipleOf": 0.01}, [*(n / 100 for n in range(-5, 2001)), 10**30, 1e308, "a"], [19.995, 1e-9]),
        ({"multipleOf": 5}, [10, 10.0], [7, 10**30 + 1]),
        ({"format": "time"}, ["09:30:00Z", "09:30:00.5+01:00", "00:00:00", 7], ["25:00:00Z", "0930", "noon"]),
        (
            {"format": "date-time"},
            ["2026-01-02T03:04:05Z", "2026-01-02t03:04:05.123456789z", "2026-01-02T03:04:05"],
            ["next Tuesday", "2026-01-02", "2026-02-30T03:04:05Z"],
        ),
        ({"format": "date"}, ["2026-01-02"], ["2026-02-30"]),
        ({"format": "duration"}, ["P1Y2M3DT4H5M6.5S", "PT5M", "P2W"], ["soon", "P", "P1DT"]),
        ({"format": "uri"}, ["https://example.com/a?b", "urn:isbn:1"], ["not a uri", "/a"]),
        ({"format": "hostname"}, ["pay.example.com"], ["a b", "-a.com", ""]),
        ({"format": "regex"}, [r"\p{L}"], []),
        ({"pattern": r"^[\p{L} ]+$"}, ["Zoë Ann"], ["A1", "Ann\n"]),
        ({"pattern": r"^(?<cc>[A-Z]{2})-\k<cc>(?<!XX)$"}, ["DE-DE"], ["DE-FR", "XX-XX"]),
        ({"pattern": "^[A-Z]{3}$|^-$"}, ["EUR", "-"], ["EUR\n"]),
        ({"pattern": r"^[$\]]\$\\$"}, ["$$\\", "]$\\"], ["$$\\\n"]),
        (NAMES, [{"É": 1, "x": "a"}], [{"É": "a"}, {"é": 1}, {"x\n": 1}]),
        ({"const": "a"}, ["a"], ["b", None]),
        ({"const": "a", "minLength": 2}, [], ["a"]),
        ({"type": "integer"}, [2**70], [1e18]),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, [2**70], [1e18]),
    ],
)
def test_keywords_mean_what_the_standard_says(schema, good, bad):
    read = Schema(schema).read
    assert [read(value)[0] for value in good] == good
    for value in bad:
        with pytest.raises(ValueError, match=r"^(?!checking them failed)"):
            read(value)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("keyword", ["oneOf", "anyOf"])
def test_the_labels_of_a_coded_enum_reach_the_model(keyword, strict):
    codes = [{"const": "01", "title": "Refund"}, {"const": "02", "title": "Chargeback", "description": "Disputed."}]
    parameters = {"type": "object", "properties": {"code": {"type": "string", "title": "Code", keyword: codes}}}
    tools = [{"name": "book", "parameters": parameters, "strict": strict}]
    sent = json.dumps(get_adapter("openai").build_request("gpt-4.1", "Hi", tools))
    assert '"Refund"' in sent and '"Chargeback: Disputed."' in sent and "Code" not in sent
