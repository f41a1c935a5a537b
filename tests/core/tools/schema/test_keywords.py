"""A JSON Schema's keywords are enforced as the standard means them, and its labels reach the model."""

import json
from uuid import UUID

import pytest

from toolcall import get_adapter
from toolcall.tools.schema import Schema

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
        ({"format": "date-time"}, ["2026-01-02T03:04:05+0100"], ["2026-01-02T03:04:05+1"]),
        (
            {"format": "uuid"},
            ["0a1b" * 8, str(UUID(int=10)), UUID(int=10).urn, f"{{{UUID(int=10)}}}"],
            ["0a1b" * 7, "0a1g" * 8, "0a1b-" * 8, "\N{LATIN SMALL LIGATURE FF}" * 16],
        ),
        ({"format": "date"}, ["2026-01-02"], ["2026-02-30"]),
        ({"format": "duration"}, ["P1Y2M3DT4H5M6.5S", "PT5M", "P2W"], ["soon", "P", "P1DT"]),
        ({"format": "uri"}, ["https://example.com/a?b", "urn:isbn:1"], ["not a uri", "/a"]),
        ({"format": "hostname"}, ["pay.example.com", "_dmarc.example.com"], ["a b", "-a.com", ""]),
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
    assert '"Refund"' in sent
    assert '"Chargeback: Disputed."' in sent
    assert "Code" not in sent
