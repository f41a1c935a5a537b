"""Schemas as SDKs and servers write them."""

import pytest
from google.genai import types

from toolcall.tools.schema import Schema

TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"type": "object", "required": None, "properties": None, "description": None}, {"type": "object"}),
        ({"type": "object", "properties": []}, {"type": "object", "properties": {}}),
        ({"default": None, "const": None, "enum": None}, {"default": None, "const": None}),
        ({"properties": {"required": {"type": "String"}}}, {"properties": {"required": TEXT}}),
        ({"type": ["STRING", "NULL"], "enum": ["STRING"]}, {"type": ["string", "null"], "enum": ["STRING"]}),
        ({"required": ["a", "a"]}, {"required": ["a"]}),
        (
            {"properties": {"a": {**TEXT, "required": True}, "b": {**TEXT, "required": False}}},
            {"properties": {"a": TEXT, "b": TEXT}, "required": ["a"]},
        ),
        ({"type": "ARRAY", "minItems": "1"}, {"type": "array", "minItems": 1}),
    ],
)
def test_other_spellings(written, meant):
    assert Schema(written).json == meant


@pytest.mark.parametrize("options", [{}, {"mode": "json", "by_alias": True, "exclude_none": True}])
def test_a_schema_from_googles_sdk(options):
    written = types.Schema(
        type="OBJECT",
        properties={
            "floor": types.Schema(type="INTEGER", format="enum", enum=["1", "2"]),
            "max_items": types.Schema(any_of=[types.Schema(ref="#/defs/Name")]),
        },
        defs={"Name": types.Schema(type="STRING", max_length=3, nullable=True)},
        property_ordering=["floor", "max_items"],
    )
    assert Schema(written.model_dump(**options)).json == {
        "type": "object",
        "properties": {
            "floor": {"type": "integer", "enum": [1, 2]},
            "max_items": {"anyOf": [{"$ref": "#/$defs/Name"}]},
        },
        "$defs": {"Name": {"type": ["string", "null"], "maxLength": 3}},
    }
