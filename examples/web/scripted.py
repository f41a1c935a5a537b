"""Replies for when there is no key. They are fixed, but each crosses the chosen provider's wire, SDK and parser."""

import json
import re
from contextlib import aclosing, asynccontextmanager
from importlib.util import find_spec

from toolcall import AIMessage
from toolcall.testing import FakeProvider

SDKS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "openai-chat": "openai",
    "gemini": "google.genai",
    "mistral": "mistralai",
    "cohere": "cohere",
    "bedrock": "boto3",
}


def providers():
    """Those whose SDK is installed."""
    return [name for name, sdk in SDKS.items() if find_spec(sdk.partition(".")[0]) and find_spec(sdk)]


@asynccontextmanager
async def model(provider, messages):
    """The real model for `provider`, aimed at a loopback server that has the next reply."""
    with FakeProvider([reply_to(messages)]) as fake:
        async with aclosing(fake.model(provider)) as served:
            yield served


def reply_to(messages):
    last = messages[-1]
    if last.type != "tool":
        if vendor := re.search("northwind|contoso", last.text, re.I):
            return call("I'll look that invoice up.", "find_invoice", vendor=vendor[0].title())
        if re.search("paid|payments", last.text, re.I):
            return call("", "list_payments")
        found = [message for message in messages if message.type == "tool" and message.name == "find_invoice"]
        if found and wants_payment(messages):
            return pay("I'll send it as soon as you approve.", json.loads(found[-1].text))
        return "These replies are scripted. Ask me to pay Northwind or Contoso, or what we have paid."
    if last.status == "error":
        return "Understood. I have left that payment alone."
    if last.name == "list_payments":
        payments = json.loads(last.text)
        return f"Paid so far: {'; '.join(payments)}." if payments else "Nothing has been paid yet."
    if last.name == "send_payment":
        return "Done. The payment is on its way."
    invoice = json.loads(last.text)
    owed = f"We owe {invoice['vendor']} €{invoice['amount']:,.2f} on {invoice['invoice']}."
    return pay(owed, invoice) if wants_payment(messages) else owed


def wants_payment(messages):
    asked = next(message for message in reversed(messages) if message.type == "human")
    return re.search(r"\bpay\b", asked.text, re.I)


def pay(text, invoice):
    reference = f"{invoice['invoice']}, paid in full with thanks"
    return call(text, "send_payment", payee=invoice["vendor"], amount=invoice["amount"], reference=reference)


def call(text, name, **args):
    return AIMessage(text, tool_calls=[{"name": name, "args": args}])
