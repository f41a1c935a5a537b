"""A function's signature becomes a schema, and the arguments come back in its types."""

import copy
import functools
import math
import threading
from collections.abc import Generator, Iterable
from datetime import date
from typing import Annotated, Any, TypedDict, Unpack

import pytest
from pydantic import BaseModel, Field

from toolcall import AIMessage, tool
from toolcall.testing import PROVIDERS, FakeProvider
from toolcall.tools import ToolArgumentError

from . import postponed_tools
from .support import Address, Unit, call, echo


def test_descriptions_defaults_and_aliases_in_the_signature(recwarn):
    unset = object()

    @tool
    def search(
        query: Annotated[str, "What to find."],
        from_: Annotated[int, Field(alias="from", ge=0)] = 0,
        limit: int = Field(5, description="How many."),
        radius: float = math.inf,
        cursor: Any = unset,
        unit: Unit = Unit.C,
    ):
        """Search.

        Args:
            query: Overruled.

        Warning:
            It is slow.
        """
        return from_, limit, radius, cursor, unit

    assert search.description == "Search.\n\nWarning:\n    It is slow."
    assert search.args["query"]["description"] == "What to find."
    assert search.args["limit"] == {"type": "integer", "default": 5, "description": "How many."}
    assert search.parameters["required"] == ["query"]
    assert search.invoke({"query": "q", "from": 3}) == (3, 5, math.inf, unset, Unit.C)
    assert not recwarn


@pytest.mark.parametrize("provider", PROVIDERS)
def test_awkward_parameters_reach_the_provider_and_come_back_typed(provider):
    @tool
    def file(title: Address, type: Unit, schema: date, model_config: int, _id: str, self: bool, args: list, name: str):
        """File a report."""
        return title, type, schema, model_config, _id, self, args, name

    sent = {"title": {"title": "Dr"}, "type": "celsius", "schema": "2026-01-02", "model_config": 1, "_id": "x"}
    sent |= {"self": True, "args": [], "name": "n"}
    with FakeProvider([AIMessage(tool_calls=[call("file", sent)])]) as fake:
        reply = fake.model(provider).bind_tools([file]).invoke("File it.")
    assert all(f"'{name}': {{" in str(fake.requests[0].body) for name in sent)
    assert reply.tool_calls[0]["args"] == sent
    assert file.invoke(sent) == (Address(title="Dr"), Unit.C, date(2026, 1, 2), 1, "x", True, [], "n")


@pytest.mark.parametrize("hint", [Any, dict, dict | list])
def test_a_tool_cannot_edit_the_history(hint):
    @tool
    def spoil(value: hint):
        """Edit the argument."""
        value["rows"][0].clear()

    made = call("spoil", {"value": {"rows": [[1]]}})
    before = copy.deepcopy(made)
    spoil.invoke(made)
    assert made == before


def test_postponed_annotations():
    leg = {"day": "2026-01-02", "then": {"day": "2026-01-03"}}
    typed = {"day": date(2026, 1, 2), "then": {"day": date(2026, 1, 3)}}
    assert postponed_tools.book.invoke({"leg": leg, "runtime": {}}) == (typed, None)
    assert list(postponed_tools.book.args) == ["leg"]
    assert postponed_tools.book.parameters["$defs"]["Leg"]["required"] == ["day"]
    assert postponed_tools.with_local_class().invoke({"seat": {"row": "4"}}) == 4


def test_the_model_cannot_override_what_a_partial_fixed():
    fixed = tool(description="Pay.")(functools.partial(lambda account, **rest: (account, rest), account="mine"))
    assert fixed.invoke({"account": "yours", "amount": 1}) == ("mine", {"amount": 1})


class Lazy(BaseModel):
    amounts: Iterable[int]


class Payment(TypedDict):
    cents: int


def test_typed_keywords_are_shown_and_checked():
    @tool
    def split(total: int, **shares: float):
        """Split."""
        return total, shares

    assert split.parameters["additionalProperties"] == {"type": "number"}
    assert split.invoke({"total": 2, "bob": "1.5"}) == (2, {"bob": 1.5})
    for bad in ("lots", "NaN"):
        with pytest.raises(ToolArgumentError):
            split.invoke({"total": 2, "bob": bad})


def starred(*invoices: str, **options):
    """Pay."""


def unpacked(**payment: Unpack[Payment]):
    """Pay."""
    return payment


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: tool(starred), r"\*invoices.*take a list"),
        (lambda: tool(description="Pay.")(lambda *invoices: 1), "take a list"),
        (lambda: tool(unpacked), "args_schema="),
        (lambda: echo(Lazy), "make it a list"),
        (lambda: echo(Generator[int, None, None]), "make it a list"),
    ],
)
def test_signatures_that_cannot_be_checked_are_refused(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()


def test_what_the_refusals_leave_open():
    assert tool(args_schema=Payment)(unpacked).invoke({"cents": "7"}) == {"cents": 7}
    assert tool(description="Wrap.")(lambda *args, **kwargs: kwargs).invoke({"a": 1}) == {"a": 1}


def test_a_mutable_default_is_the_object_itself():
    books = []
    guarded = {"lock": threading.Lock(), "limit": math.inf}

    @tool
    def book(cents: int, ledger: Annotated[list, "The rows."] = books, state: dict = guarded):
        """Book."""
        ledger.append(cents)
        return state

    assert book.invoke({"cents": 5}) is guarded
    book.invoke({"cents": 6, "ledger": []})
    assert books == [5]
    assert book.args["ledger"]["default"] == []
    assert book.args["ledger"]["description"] == "The rows."
