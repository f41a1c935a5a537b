"""What a default factory made for the question is what the function gets, whatever validators then do with it."""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr, create_model, model_validator

from toolcall import tool
from toolcall.agent import InMemorySaver, SqliteSaver
from toolcall.agent.middleware import wrap_tool_call

from ...kit import CONFIG, GO, answer, approve, build, call, gate
from ...wrappers import setting, with_args
from .support import edit, resolved, taking


class Trace(BaseModel):
    id: UUID = Field(default_factory=uuid4)


def approving(annotation, given, got, **settings):
    return build([taking(annotation, got)], [call("a", given)], middleware=[gate()], strict_approval=True, **settings)


@pytest.mark.parametrize(
    ("annotation", "factory"),
    [
        (UUID, uuid4),
        (datetime, partial(datetime.now, UTC)),
        (Decimal, lambda: Decimal(uuid4().int % 10**6) / 100),
        (tuple[str, ...], lambda: (uuid4().hex,)),
        (Trace, Trace),
    ],
    ids=["uuid", "datetime", "decimal", "tuple", "model"],
)
def test_a_value_keeps_its_type_when_it_is_read_from_the_thread(invoke, annotation, factory):
    made = []
    got = []

    def noting():
        made.append(factory())
        return made[-1]

    payment = create_model("Payment", extra=(annotation, Field(default_factory=noting)))
    agent = approving(payment, {}, got)
    state = invoke(agent, GO)
    assert "new each time" not in str(resolved(state))
    invoke(agent, approve(state))
    assert got[0].extra in made[:-1]
    assert got[0].model_fields_set == set()


def test_a_validator_works_on_the_first_value_and_follows_an_edit(invoke):
    got = []

    class Payment(BaseModel):
        payee: str
        reference: str = Field(default_factory=lambda: uuid4().hex)

        @model_validator(mode="after")
        def prefix(self):
            self.reference = f"{self.payee}/{self.reference}"
            return self

    agent = approving(Payment, {"payee": "amy"}, got)
    state = invoke(agent, GO)
    invoke(agent, answer(state, edit("a", amount={"payee": "bob"}).resume))
    assert [payment.reference for payment in got] == [resolved(state)["amount"]["reference"].replace("amy", "bob")]


def test_sorted_items_keep_their_own_values_when_a_wrapper_adds_an_argument(invoke):
    got = []

    @dataclass
    class Line:
        cents: int
        reference: str = field(init=False, default_factory=lambda: uuid4().hex)

    by_size = AfterValidator(lambda lines: sorted(lines, key=lambda line: line.cents))

    @tool
    def pay(amount: Annotated[list[Line], by_size], memo: str = "") -> str:
        """Pay."""
        got.extend(amount)

    agent = build([pay], [call("a", [{"cents": 9}, {"cents": 1}])], middleware=[gate(), setting(memo="traced")])
    state = invoke(agent, GO)
    invoke(agent, approve(state))
    assert [vars(line) for line in got] == resolved(state)["amount"]


def test_one_member_of_a_union_does_not_get_the_value_of_another(invoke):
    got = []

    class Card(BaseModel):
        kind: Literal["card"]
        days: int = Field(default_factory=lambda: 1)

    class Transfer(BaseModel):
        kind: Literal["transfer"]
        days: int = Field(default_factory=lambda: 3)

    method = Annotated[Card | Transfer, Field(discriminator="kind")]
    agent = build([taking(method, got)], [call("a", {"kind": "card"})], middleware=[gate()])
    invoke(agent, GO)
    invoke(agent, edit("a", amount={"kind": "transfer"}))
    assert got == [Transfer(kind="transfer", days=3)]


def test_a_deploy_that_changes_the_type_of_a_generated_value_asks_again(invoke):
    got = []
    saver = InMemorySaver()
    with_text = create_model("Payment", reference=(str, Field(default_factory=lambda: "first")))
    with_uuid = create_model("Payment", reference=(UUID, Field(default_factory=uuid4)))

    state = invoke(approving(with_text, {}, got, saver=saver), GO)
    state = invoke(approving(with_uuid, {}, got, saver=saver), approve(state))
    assert got == []
    invoke(approving(with_uuid, {}, got, saver=saver), approve(state))
    assert [payment.reference for payment in got] == [UUID(resolved(state)["amount"]["reference"])]


@pytest.mark.parametrize("factory", [lambda: "open-sesame", lambda: SecretStr("open-sesame")], ids=["text", "secret"])
def test_a_generated_secret_is_not_stored(tmp_path, factory):
    got = []
    payment = create_model("Payment", key=(SecretStr, Field(default_factory=factory, validate_default=True)))
    saver = SqliteSaver(tmp_path / "threads.db")
    agent = approving(payment, {}, got, saver=saver)
    agent.invoke(approve(agent.invoke(GO, CONFIG)), CONFIG)
    saver.close()
    assert [each.key.get_secret_value() for each in got] == ["open-sesame"]
    assert b"open-sesame" not in b"".join(path.read_bytes() for path in tmp_path.glob("*.db*") if path.is_file())


def test_a_later_part_with_the_models_own_arguments_gets_a_reference_of_its_own(invoke):
    paid = {}
    numbers = itertools.count()

    @tool(idempotent=True)
    def pay(amount: int, reference: int = Field(default_factory=numbers.__next__)) -> str:
        """Pay."""
        paid.setdefault(reference, amount)
        return "paid"

    @wrap_tool_call
    def fee_first(request, handler):
        handler(with_args(request, amount=3))
        return handler(request)

    middleware = [gate(when=lambda request: False), fee_first]
    invoke(build([pay], [call("a", 500)], middleware=middleware, strict_approval=True), GO)
    assert list(paid.values()) == [3, 500]


def test_an_edit_that_reorders_keys_does_not_swap_their_values(invoke):
    got = []
    agent = approving(dict[str, Trace], {"bob": {}, "amy": {}}, got)
    state = invoke(agent, GO)
    state = invoke(agent, answer(state, edit("a", amount={"amy": {}, "bob": {}}).resume))
    assert got == []
    invoke(agent, approve(state))
    assert {name: {"id": str(trace.id)} for name, trace in got[0].items()} == resolved(state)["amount"]


def test_when_judges_the_very_value_that_runs_if_that_is_new_each_time(invoke):
    got = []
    rates = itertools.count(1)

    class Payment(BaseModel):
        dollars: int = 0

        @model_validator(mode="after")
        def convert(self):
            self.dollars = next(rates)
            return self

    judged = []
    watching = gate(when=lambda request: judged.append(request.tool_call["args"]["amount"]["dollars"]))
    invoke(build([taking(Payment, got)], [call("a", {})], middleware=[watching], strict_approval=True), GO)
    assert [payment.dollars for payment in got] == judged[-1:]
