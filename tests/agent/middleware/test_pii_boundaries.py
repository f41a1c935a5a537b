"""Where a value begins and ends: beside other numbers, in an IBAN, and inside a longer value."""

import random
import re

import pytest

from toolcall import AIMessageChunk, tool
from toolcall.agent import create_agent
from toolcall.agent.middleware import PIIMiddleware
from toolcall.agent.middleware.pii import cards
from toolcall.agent.middleware.pii.cards import find_cards
from toolcall.testing import ScriptedModel

from .support import calls, results
from .test_pii import Chunked, split


def cards_in(text):
    return [text[start:end] for start, end in find_cards(text)]


@pytest.mark.parametrize(
    "card",
    [
        "4111 1111 1111 1111",
        "4242 4242 4242 4242",
        "5555-5555-5555-4444",
        "5555555555554444",
        "55555555 55554444",
        "3782 822463 10005",
        "3782 8224 6310 005",
        "4222222222222",
        "4111\u00a01111\u00a01111\u00a01111",
        "\uff14" + "\uff11" * 15,
    ],
)
def test_the_amount_after_a_card_is_not_a_part_of_it(card):
    for amount in range(1, 3000):
        assert cards_in(f"Refund {card} {amount} dollars") == [card]


def test_a_year_before_a_card_is_not_a_part_of_it():
    for year in range(1900, 2100):
        assert cards_in(f"{year} 4111 1111 1111 1111") == ["4111 1111 1111 1111"]


def test_numbers_before_a_card_leave_at_most_its_last_group_in_view():
    card = "5105 1051 0510 5100"
    for number in range(4000, 4100):
        for before in (f"{number} ", f"{number} 4000 ", f"{number} 4000 4000 "):
            end = max(end for _, end in find_cards(before + card))
            assert (before + card)[end:] in ("", " 5100")


def test_cards_in_a_row_are_found_one_by_one():
    row = ["4242 4242 4242 4242", "5555 5555 5555 4444", "4242 4242 4242 4242"]
    assert cards_in(" ".join(row)) == row


def iban(country, account):
    as_number = "".join(str(int(character, 36)) for character in f"{account}{country}00")
    return f"{country}{98 - int(as_number) % 97:02}{account}"


def in_fours(text):
    return " ".join(split(text, 4))


def test_the_sample_ibans_have_the_right_check_digits():
    assert iban("GB", "NWBK60161331926819") == "GB29NWBK60161331926819"


@pytest.mark.parametrize("written", [str, in_fours, lambda text: in_fours(text).lower()])
@pytest.mark.parametrize(
    ("country", "layout"),
    [("DE", "#" * 18), ("BE", "#" * 12), ("PL", "#" * 24), ("GB", "NWBK" + "#" * 14), ("FR", "#" * 17 + "M#####")],
)
def test_an_iban_is_not_a_card(country, layout, written):
    pick = random.Random(0)
    for _ in range(200):
        account = re.sub("#", lambda _: pick.choice("0123456789"), layout)
        assert cards_in(f"Pay {written(iban(country, account))} 250 euros") == []


def test_a_card_after_an_iban_is_found():
    assert cards_in("BE68 5390 0754 7034 4111 1111 1111 1111") == ["4111 1111 1111 1111"]


@pytest.mark.parametrize("before", ["AT12 ", "NO93 ", "ID", "NL"])
def test_a_card_after_what_only_begins_like_an_iban_is_found(before):
    assert cards_in(before + "4111111111111111") == ["4111111111111111"]


@pytest.mark.parametrize("size", [1, 5, 200])
def test_a_stream_keeps_the_iban_and_the_amount(size):
    account = in_fours(iban("DE", "411111111111111100"))
    text = f"Move from 4111 1111 1111 1111 250 euros to {account} today."
    pii = PIIMiddleware("credit_card", apply_to_output=True)
    agent = create_agent(Chunked(map(AIMessageChunk, split(text, size))), middleware=[pii])
    shown = "".join(chunk.text for chunk, _ in agent.stream({"messages": "Hi"}, stream_mode="messages"))
    assert shown == f"Move from [REDACTED_CREDIT_CARD] 250 euros to {account} today."


@pytest.mark.parametrize(("group_size", "checks_per_group"), [(1, 0), (2, 0), (3, 0), (4, 1), (100, 0)])
def test_each_group_of_digits_costs_at_most_one_check(monkeypatch, group_size, checks_per_group):
    checked = []
    monkeypatch.setattr(cards, "_passes_luhn", checked.append)
    groups = split("".join(random.Random(0).choices("0123456789", k=12_000)), group_size)
    cards_in(" ".join(groups))
    assert len(checked) <= checks_per_group * len(groups)


def look_up_after(pii, known, found):
    """Return how a tool's result `found` is logged after the input `known`, and what a tool gets for that text."""
    received = []

    @tool
    def look_up() -> str:
        """Look it up."""
        return found

    @tool
    def note(text: str) -> str:
        """Note it."""
        received.append(text)
        return "Noted."

    class Repeating(ScriptedModel):
        def _generate(self, messages, **options):
            if len(messages) == 3:
                return calls(("note", {"text": messages[-1].text}))
            return super()._generate(messages, **options)

    agent = create_agent(Repeating([calls(("look_up", {})), "Done."]), [look_up, note], middleware=[pii])
    state = agent.invoke({"messages": known})
    return results(state)[0].text, received[0]


def tokenize(pii_type, **settings):
    if pii_type == "account":
        settings["detector"] = r"(?<=account )[\w-]+"
    return PIIMiddleware(pii_type, strategy="tokenize", **settings)


@pytest.mark.parametrize("covers_results", [False, True])
@pytest.mark.parametrize(
    ("pii_type", "known", "other"),
    [
        ("email", "ann@example.com", "mary.ann@example.com"),
        ("email", "ann@example.com", "joann@example.com"),
        ("email", "ann@example.com", "o'ann@example.com"),
        ("email", "ann@example.com", "ann@example.com.au"),
        ("email", "ann@example.co", "ann@example.com"),
        ("url", "https://a.example/pay", "https://a.example/pay/bob"),
        ("ip", "2001:db8::1", "2001:db8::1:5"),
        ("ip", "10.0.0.1", "10.0.0.1.5"),
        ("mac_address", "00:1a:2b:3c:4d:5e", "00:1a:2b:3c:4d:5e:6f:70"),
        ("account", "account AB123456", "XAB123456"),
        ("account", "account AB123456", "AB123456-2"),
    ],
)
def test_a_value_that_holds_a_known_one_gets_its_own_placeholder(pii_type, known, other, covers_results):
    pii = tokenize(pii_type, apply_to_tool_results=covers_results)
    logged, received = look_up_after(pii, known, f"See {other}.")
    assert logged == f"See <{pii_type}_token:2>."
    assert received == f"See {other}."


@pytest.mark.parametrize(
    ("pii_type", "known", "found", "expected"),
    [
        ("email", "ann@example.com", "to=ann@example.com.", "to=<email_token:1>."),
        ("email", "ann@example.com", "'ann@example.com', bo@example.com", "'<email_token:1>', bo@example.com"),
        ("ip", "10.0.0.1", "10.0.0.1-10.0.0.12", "<ip_token:1>-10.0.0.12"),
        ("account", "account AB123456", "账户AB123456已", "账户<account_token:1>已"),
        ("account", "account AB123456", "AB1234567", "AB1234567"),
    ],
)
def test_a_known_value_is_found_where_it_is_whole(pii_type, known, found, expected):
    logged, _ = look_up_after(tokenize(pii_type), known, found)
    assert logged == expected


def test_a_pattern_that_stops_short_finds_no_known_number_in_a_longer_one():
    logged, _ = look_up_after(tokenize("order", detector=r"A\d{6}"), "A123456", "A1234567")
    assert logged == "A1234567"
