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
    """Return the providers whose SDK is installed."""
    return [name for name, sdk in SDKS.items() if is_installed(sdk)]


def is_installed(module):
    # To look for "google.genai" raises if there is no "google".
    package = module.partition(".")[0]
    return find_spec(package) is not None and find_spec(module) is not None


@asynccontextmanager
async def model(provider, messages):
    """Yield the real model for `provider`, aimed at a loopback server that has the next reply."""
    with FakeProvider([reply_to(messages)]) as fake:
        async with aclosing(fake.model(provider)) as served:
            yield served


def reply_to(messages):
    if messages[-1].type == "tool":
        return reply_to_result(messages)
    return reply_to_user(messages)


def reply_to_user(messages):
    text = messages[-1].text
    if vendor := re.search("northwind|contoso", text, re.IGNORECASE):
        return call("I'll look that invoice up.", "find_invoice", vendor=vendor[0].title())
    if re.search("paid|payments", text, re.IGNORECASE):
        return call("", "list_payments")

    lookups = [message for message in messages if message.type == "tool" and message.name == "find_invoice"]
    if lookups and wants_payment(messages):
        invoice = json.loads(lookups[-1].text)
        return pay("I'll send it as soon as you approve.", invoice)
    return "These replies are scripted. Ask me to pay Northwind or Contoso, or what we have paid."


def reply_to_result(messages):
    result = messages[-1]
    if result.status == "error":
        return "Understood. I have left that payment alone."
    if result.name == "send_payment":
        return "Done. The payment is on its way."
    if result.name == "list_payments":
        return describe_payments(json.loads(result.text))

    invoice = json.loads(result.text)
    owed = f"We owe {invoice['vendor']} €{invoice['amount']:,.2f} on {invoice['invoice']}."
    if wants_payment(messages):
        return pay(owed, invoice)
    return owed


def describe_payments(payments):
    if not payments:
        return "Nothing has been paid yet."
    return f"Paid so far: {'; '.join(payments)}."


def wants_payment(messages):
    user_messages = [message for message in messages if message.type == "human"]
    return re.search(r"\bpay\b", user_messages[-1].text, re.IGNORECASE) is not None


def pay(text, invoice):
    reference = f"{invoice['invoice']}, paid in full with thanks"
    return call(text, "send_payment", payee=invoice["vendor"], amount=invoice["amount"], reference=reference)


def call(text, name, **args):
    return AIMessage(text, tool_calls=[{"name": name, "args": args}])
