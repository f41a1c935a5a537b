"""Checking is linear, or is refused past one budget. At these depths, exponential work would never end."""

import itertools
import random
import re
from types import SimpleNamespace
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from toolcall.tools.schema import Schema, budget, patterns

NODE = {"$ref": "#/$defs/node"}
STEP = {"type": "object", "properties": {"next": NODE, "n": {"type": "integer"}}}
RECURSIVE = {
    "anyOf": {"anyOf": [STEP | {"required": ["other"]}, STEP]},
    "oneOf": {"oneOf": [STEP | {"required": ["other"]}, STEP]},
    "allOf": {"allOf": [STEP, STEP]},
    "beside": STEP | {"anyOf": [STEP, STEP]},
    "if": STEP | {"if": STEP, "then": STEP, "else": STEP},
    "not": STEP | {"not": {"not": STEP}},
    "patterns": {"type": "object", "patternProperties": {"^ne": NODE, "xt$": NODE, "^n$": {"type": "integer"}}},
    "unevaluated": {"allOf": [STEP], "unevaluatedProperties": False},
}


def chain(leaf, depth=100, **fields):
    for _ in range(depth):
        leaf = {"next": leaf, **fields}
    return leaf


@pytest.mark.parametrize("kind", RECURSIVE)
def test_a_recursive_schema_is_read_once_for_each_level(kind):
    schema = Schema(NODE | {"$defs": {"node": RECURSIVE[kind]}})
    assert schema.read(chain({"n": 1})).json == chain({"n": 1})
    assert schema.read(chain({"n": "1"})).json == chain({"n": 1})
    with pytest.raises(ValueError, match=r"not of type|not valid|should not be valid"):
        schema.read(chain({"n": "one"}))


def test_unique_items_are_not_compared_in_pairs():
    schema = Schema({"type": "array", "uniqueItems": True})
    items = [{"n": n} for n in range(30_000)]
    assert schema.read(items).json == items
    with pytest.raises(ValueError, match="non-unique"):
        schema.read([*items, {"n": 0.0}])


def random_schema(rng, depth):
    if not depth:
        return rng.choice([True, False, {"minimum": 1}, {"enum": [1, [], {"a": True}]}, {"required": ["a"]}])
    schema = {}
    for keyword in rng.sample(["anyOf", "oneOf", "allOf", "prefixItems"], rng.randrange(2)):
        schema[keyword] = [random_schema(rng, depth - 1) for _ in range(2)]
    for keyword in rng.sample(
        ["if", "then", "else", "not", "contains", "unevaluatedItems", "unevaluatedProperties"], 2
    ):
        schema[keyword] = random_schema(rng, depth - 1)
    for keyword in rng.sample(["properties", "patternProperties", "dependentSchemas"], rng.randrange(2)):
        schema[keyword] = {"a": random_schema(rng, depth - 1)}
    return schema


def test_verdicts_are_the_librarys():
    rng = random.Random(1)
    values = [0, 1.0, [], [1, 0], [[], 1, 2], {}, {"a": 1}, {"a": [1], "b": 0}, {"ab": {"a": 0}}]
    for _ in range(150):
        source = random_schema(rng, 2)
        schema = Schema(source)
        for value in values:
            assert (not schema._json_schema_faults(value)) == Draft202012Validator(source).is_valid(value)


class Add(BaseModel):
    op: Literal["add"]
    next: "Add | Negate | int"


class Negate(BaseModel):
    op: Literal["negate"]
    next: "Add | Negate | int"


class Left(BaseModel):
    next: "Left | Right | int"


class Right(BaseModel):
    next: "Left | Right | int"


def test_a_types_tagged_members_are_told_apart():
    schema = Schema(Negate)
    assert isinstance(schema.read(chain(1, op="negate")).typed.next.next, Negate)
    with pytest.raises(ValueError, match="Input should be"):
        schema.read(chain("one", op="negate"))


@pytest.mark.parametrize("leaf", [1, "one", None])
def test_members_that_look_alike_are_refused_past_the_budget(leaf):
    assert Schema(Left).read(chain(1, depth=8)).json == chain(1, depth=8)
    with pytest.raises(ValueError, match=r"takes too long.*no tag"):
        Schema(Left).read(chain(leaf))


def test_a_large_list_reports_its_first_fault():
    with pytest.raises(ValueError, match=r"^0: [^;]*$"):
        Schema(list[int]).read(["one"] * 5000)


def test_all_texts_share_one_budget(monkeypatch):
    clock = itertools.count(step=0.3)
    monkeypatch.setattr(patterns, "time", SimpleNamespace(thread_time=clock.__next__))
    schema = Schema({"type": "array", "items": {"pattern": "^(?=a)"}})
    for _ in range(2):
        assert schema.read(["a"] * 3).json == ["a"] * 3
    with pytest.raises(ValueError, match="takes too long"):
        schema.read(["a"] * 4)


class Configured(BaseModel):
    model_config = ConfigDict(regex_engine="python-re")
    text: Annotated[str, StringConstraints(pattern=r"^(a|aa)+$", to_upper=True)]


class Compiled(BaseModel):
    text: Annotated[str, Field(pattern=re.compile(r"^(A|AA)+$", re.IGNORECASE))]


@pytest.mark.parametrize(("model", "read_as"), [(Configured, "AA"), (Compiled, "aa")])
def test_a_types_backtracking_pattern_is_stopped(model, read_as, monkeypatch):
    assert Schema(model).read({"text": "aa"}).typed.text == read_as
    with pytest.raises(ValueError, match="text: String should match pattern"):
        Schema(model).read({"text": "b"})
    monkeypatch.setattr(budget, "BUDGET_SECONDS", 0.01)
    with pytest.raises(ValueError, match="takes too long"):
        Schema(model).read({"text": "a" * 100 + "!"})
