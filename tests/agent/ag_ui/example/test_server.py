"""The example without a browser: its command, its tools and its script."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from toolcall.testing import FakeProvider

from ..support import PATIENCE, answer, body, events, user
from .support import IN_FULL, WEB, payments, server_process

PAYMENT = {"payee": "Northwind Paper", "amount": 80, "reference": "INV-2041"}
BAD_AMOUNTS = [-50, 0, "0.00", 0.001, True, None, "", " ", "NaN", "1e400", "1e2", "80,50", "1.280", "1_000", 1280.01]
BAD_ARGUMENTS = [
    *(("amount", amount) for amount in BAD_AMOUNTS),
    *(("payee", payee) for payee in ["", "  ", "Acme", None]),
    ("reference", "x" * 141),
]


class Chat:
    """One thread, over HTTP."""

    def __init__(self, http, thread_id="t"):
        self.http = http
        self.thread_id = thread_id

    def read(self):
        return self.http.get(f"/agent/threads/{self.thread_id}").json()

    def post(self, *messages, **fields):
        return self.http.post("/agent/", json=body(*messages, threadId=self.thread_id, **fields))

    def say(self, text, **fields):
        message_id = f"u{len(self.read()['messages'])}"
        return self._reply(self.post(user(text, message_id), **fields))

    def decide(self, **payload):
        [interrupt] = self.read()["interrupts"]
        return self._reply(self.post(resume=[answer(interrupt, **payload)]))

    def _reply(self, response):
        assert events(response)[-1]["type"] == "RUN_FINISHED"
        return self.read()["messages"][-1]["content"]


@pytest.fixture
def http(url):
    with httpx.Client(base_url=url, timeout=PATIENCE) as client:
        yield client


@pytest.fixture
def chat(http):
    return Chat(http)


def test_a_bad_edit_is_refused_by_its_field(chat, tmp_path):
    chat.say("Pay Northwind")
    [interrupt] = chat.read()["interrupts"]
    for name, value in BAD_ARGUMENTS:
        response = chat.post(resume=[answer(interrupt, approved=True, editedArgs=PAYMENT | {name: value})])
        assert response.status_code == 422, value
        assert f"are not valid: {name}: " in response.json()["message"]
    assert payments(tmp_path) == []


def test_a_bad_call_from_a_model_is_refused_without_a_question(server, chat, tmp_path, monkeypatch):
    bad_arguments = [*BAD_ARGUMENTS, ("amount", float("nan")), ("amount", float("inf"))]
    reply = server.scripted.call("", "send_payment", **PAYMENT)
    reply.tool_calls[:] = [
        {"name": "send_payment", "args": PAYMENT | {name: value}, "id": f"call_{index}", "type": "tool_call"}
        for index, (name, value) in enumerate(bad_arguments)
    ]
    monkeypatch.setattr(server.scripted, "reply_to_user", lambda messages: reply)
    assert "Not sent" in chat.say("Pay", forwardedProps={"model": "openai-chat"})

    thread = chat.read()
    assert thread["interrupts"] == []
    assert [call["status"] for call in thread["calls"].values()] == ["failed"] * len(bad_arguments)
    assert server.Ledger(tmp_path / "payments.db").payments() == []


def test_the_script_knows_what_has_been_paid(chat, tmp_path):
    assert chat.say("What have we paid?") == "Nothing has been paid yet."
    assert "€1,280.00" in chat.say("What do we owe Northwind?")
    chat.say("Thanks. Pay it today.")
    edited = PAYMENT | {"amount": "80.50"}
    assert chat.decide(approved=True, editedArgs=edited) == "I sent €80.50 to Northwind Paper. We still owe €1,199.50."

    assert "€1,199.50" in chat.say("Pay the rest of the Northwind invoice")
    assert chat.decide(approved=True).endswith("The invoice is paid.")
    for text in ["What do we owe Northwind?", "Pay it", "Pay Northwind", "Have we paid Northwind?"]:
        assert chat.say(text) == "INV-2041 from Northwind Paper is paid. There is nothing left to pay."
    assert chat.say("What have we paid?") == "Paid so far: €80.50 to Northwind Paper; €1,199.50 to Northwind Paper."


@pytest.mark.parametrize(
    "texts",
    [
        ["Pay Acme 50 euros", "Pay it"],
        ["Pay Northwind 50 euros", "Pay it"],
        ["Don't pay Northwind", "Pay it"],
        ["Pay Northwind and Contoso", "Has Acme been paid?", "Cancel the Contoso invoice", "yes, go ahead", "?"],
    ],
)
def test_the_script_says_what_it_cannot_do(server, chat, texts):
    chat.say("What do we owe Contoso?")
    for text in texts:
        assert chat.say(text) == server.scripted.CANNOT


def test_a_question_is_not_a_request_to_pay(chat):
    assert chat.say("Did we pay Contoso?") == "We owe Contoso Freight €342.00 on INV-2057."
    assert chat.read()["interrupts"] == []


def test_two_chats_cannot_pay_one_invoice(http, tmp_path):
    chats = [Chat(http, "a"), Chat(http, "b")]
    for chat in chats:
        chat.say("Pay Northwind")
    with ThreadPoolExecutor() as pool:
        replies = sorted(pool.map(lambda chat: chat.decide(approved=True), chats))
    assert replies == [
        "I sent €1,280.00 to Northwind Paper. The invoice is paid.",
        "Not sent: INV-2041 is already paid.",
    ]
    assert payments(tmp_path) == IN_FULL


def test_no_more_is_paid_than_is_still_owed(server, chat, tmp_path):
    chat.say("Pay Northwind")
    server.Ledger(tmp_path / "payments.db").pay("Northwind Paper", 80, "From another chat", "another key")
    assert chat.decide(approved=True) == "Not sent: only €1,200.00 is still owed."
    assert payments(tmp_path) == [("Northwind Paper", "80")]


def test_the_script_crosses_every_wire_in_one_thread(http, chat):
    menu = http.get("/settings").json()["models"]
    for name in menu:
        assert "€1,280.00" in chat.say("What do we owe Northwind?", forwardedProps={"model": name})
        assert chat.read()["messages"][-1]["metadata"]["model"] == name
    assert len(menu) == 7


def test_the_command_takes_model_strings_and_only_loopback_names(tmp_path, monkeypatch):
    command = [WEB / "server.py", "openai:gpt-4.1", "--port", "0", "--data", tmp_path]
    with FakeProvider(["Hello."]) as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        with server_process(*command) as (_, url), httpx.Client(base_url=url, timeout=PATIENCE) as http:
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", url)
            assert "default-src 'self'" in http.get("/").headers["content-security-policy"]
            assert http.get("/settings").json() == {"models": ["openai:gpt-4.1"], "scripted": False}
            assert http.get("/agent/threads/t", headers={"host": "other.test"}).status_code == 400
            assert http.post("/agent/", json=body(user(), forwardedProps={"model": "x:y"})).status_code == 422
            assert events(http.post("/agent/", json=body(user())))[-1]["type"] == "RUN_FINISHED"
            assert http.get("/agent/threads/t").json()["messages"][-1]["content"] == "Hello."


def test_a_polite_request_is_understood(chat):
    assert chat.say("Hi, can you pay the Northwind invoice?").endswith("I'll send it once you approve.")
