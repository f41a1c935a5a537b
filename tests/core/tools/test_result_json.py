"""Arrays, tables and sets reach the model whole, and the same in every process."""

import json
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel, ConfigDict, field_serializer

from toolcall import tool

from .support import call

LETTERS = list("abcdefghijklmnop")


def sent(value):
    return tool("get", description="Get.")(lambda: value).invoke(call("get", {})).content


class Report(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    totals: np.ndarray


class Rows:
    """A table that is known only by the method that Polars has."""

    def to_dicts(self):
        return [{"a": 1}]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.arange(2000), list(range(2000))),
        (np.eye(2), [[1.0, 0.0], [0.0, 1.0]]),
        ({"n": np.int64(3), "paid": np.bool_(False)}, {"n": 3, "paid": False}),
        ({np.int64(3): np.float32(19.99)}, {"3": 19.99}),
        ({"type": np.arange(2)}, {"type": [0, 1]}),
        (np.longdouble(1.5), 1.5),
        (np.array(["2026-01-02"], "datetime64[ns]"), ["2026-01-02T00:00:00.000000000"]),
        (np.array([(1, "a")], [("n", int), ("s", "U1")]), [{"n": 1, "s": "a"}]),
        (np.ma.array([1, 2], mask=[False, True]), [1, None]),
        (Report(totals=np.arange(2)), {"totals": [0, 1]}),
        (pd.DataFrame({"n": range(100), "x": 0.5}), [{"n": n, "x": 0.5} for n in range(100)]),
        (pd.DataFrame({"x": [None, 1.5]}, dtype="float32"), [{"x": None}, {"x": 1.5}]),
        (pd.DataFrame({"on": pd.to_datetime(["2026-01-02", None])}), [{"on": "2026-01-02T00:00:00"}, {"on": None}]),
        (pd.DataFrame({"id": [7], "n": [1]}).set_index("id"), [{"id": 7, "n": 1}]),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {"columns": ["a", "a"], "data": [[1, 2]]}),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pd.Series({"rent": 5}), {"rent": 5}),
        (pd.Series([1, 2], index=["a", "a"], name="n"), [{"index": "a", "n": 1}, {"index": "a", "n": 2}]),
        (pd.Series([5, 5, 9]).groupby([2025, 2025, 2026]).sum(), {"2025": 10, "2026": 9}),
        (pd.Index(["a"]), ["a"]),
        (pd.array([1, None]), [1, None]),
        ([pd.NaT, pd.NA], [None, None]),
        (Rows(), [{"a": 1}]),
        (MappingProxyType({"a": {"b": 1}.keys()}), {"a": ["b"]}),
    ],
)
def test_data_is_sent_whole(value, expected):
    assert sent(value) == json.dumps(expected)


class Tagged(BaseModel):
    tags: set[str]


class Backwards(Tagged):
    @field_serializer("tags")
    def backwards(self, tags):
        return sorted(tags, reverse=True)


@dataclass
class Shelf:
    items: list[Tagged]
    tags: frozenset[str]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (set(LETTERS), LETTERS),
        ([{"tags": frozenset(LETTERS)}], [{"tags": LETTERS}]),
        ({(letter, 1) for letter in LETTERS}, [[letter, 1] for letter in LETTERS]),
        ({"a", None, 1}, ["a", 1, None]),
        (Shelf([Tagged(tags=LETTERS)], frozenset(LETTERS)), {"items": [{"tags": LETTERS}], "tags": LETTERS}),
        (Backwards(tags=LETTERS), {"tags": LETTERS[::-1]}),
    ],
)
def test_a_set_has_one_order(value, expected):
    assert json.loads(sent(value)) == expected


def test_a_set_of_numbers_keeps_the_order_that_recordings_hold():
    assert sent({1, 8}) == "[8, 1]"


def test_a_cycle_does_not_lose_the_result():
    cycle = ["paid"]
    cycle.append(cycle)
    assert "paid" in sent(cycle)
