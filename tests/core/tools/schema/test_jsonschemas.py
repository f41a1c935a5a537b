"""The shortcut past the metaschema never lets an invalid schema through."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from toolcall.tools.schema.jsonschemas import is_plainly_valid

KEYWORDS = ["type", "description", "format", "enum", "default", "const", "required", "properties", "items"]
KEYWORDS += ["additionalProperties", "minimum"]
LEAVES = [None, True, 0, 1.5, "string", "text", [], ["a"], ["a", "a"], ["a", 1], [["a"]], {}, {"a": 1}, {"a": {}}]
METASCHEMA = Draft202012Validator(Draft202012Validator.META_SCHEMA)


@pytest.mark.parametrize("keyword", KEYWORDS)
def test_each_keyword_with_each_kind_of_value(keyword):
    schemas = [{keyword: value} for value in LEAVES]
    passed = [schema for schema in schemas if is_plainly_valid(schema)]
    assert all(map(METASCHEMA.is_valid, passed))
    assert bool(passed) == (keyword != "minimum")


@settings(max_examples=300)
@given(
    st.recursive(st.sampled_from(LEAVES), lambda inner: st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=2))
)
def test_nested(schema):
    assert METASCHEMA.is_valid(schema) or not is_plainly_valid(schema)


def test_plain_tools_do_not_load_jsonschema():
    code = """
import sys, toolcall
schema = {"title": "add", "type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
toolcall.get_adapter("openai").build_request("m", "Hi", [schema])
assert "jsonschema" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
