"""Replies for when there is no key. They are fixed, but each crosses the chosen provider's wire, SDK and parser."""

import json
import re
from contextlib import aclosing, asynccontextmanager
from decimal import Decimal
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

VENDORS = {"northwind", "contoso"}
COURTESIES = {"can", "could", "you", "hi", "hello", "please", "thanks", "ok", "yes", "now", "today"}
# A message with any other word is outside the script. "Don't pay Contoso" and "Pay Contoso 50" must not offer 342.
PAYMENT_WORDS = {"pay", "the", "it", "rest", "of", "invoice", "s", "paper", "freight"}
QUESTION_WORDS = {"what", "how", "much", "do", "did", "have", "has", "is", "was", "been", "we", "about", "on", "to"}
DEBT_WORDS = {"owe", "owed", "due", "paid", "still", "already"}
KNOWN_WORDS = VENDORS | PAYMENT_WORDS | QUESTION_WORDS | DEBT_WORDS
CANNOT = (
    "I can't do that: my replies are scripted. I can look up the Northwind or the Contoso invoice, "
    "offer to pay what is owed on one, or list what we have paid. Use a payment's buttons to approve or change it."
)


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
    last = messages[-1]
    if last.type == "human":
        return reply_to_user(messages)
    if last.name == "send_payment":
        return reply_to_payment(last)
    if last.status == "error":
        return "I could not look that up."
    if last.name == "list_payments":
        return reply_to_list(json.loads(last.text)["payments"])
    return reply_to_invoice(json.loads(last.text), requests_in(messages)[-1])


def requests_in(messages):
    """Return the words of each message from the user."""
    texts = [message.text.lower() for message in messages if message.type == "human"]
    return [set(re.findall(r"\w+", text)) - COURTESIES for text in texts]


def reply_to_user(messages):
    *earlier, words = requests_in(messages)
    if words & {"paid", "payments"} and words <= {"what", "have", "we", "paid", "list", "the", "payments"}:
        return call("", "list_payments")

    vendors = words & VENDORS
    if not vendors and earlier and words & {"it", "rest"} and earlier[-1] <= KNOWN_WORDS:
        vendors = earlier[-1] & VENDORS
    if len(vendors) != 1 or not words <= KNOWN_WORDS:
        return CANNOT
    # Always afresh, since it may have been paid since, in this chat or another.
    return call("I'll look that invoice up.", "find_invoice", vendor=vendors.pop().title())


def reply_to_invoice(invoice, words):
    vendor = invoice["vendor"]
    if Decimal(invoice["owed"]) == 0:
        return f"{invoice['invoice']} from {vendor} is paid. There is nothing left to pay."

    owed = f"We owe {vendor} {euros(invoice['owed'])} on {invoice['invoice']}."
    wants_payment = "pay" in words and words <= PAYMENT_WORDS | VENDORS
    if not wants_payment:
        return owed
    text = f"{owed} I'll send it once you approve."
    return call(text, "send_payment", payee=vendor, amount=invoice["owed"], reference=invoice["invoice"])


def reply_to_payment(result):
    outcome = result.text.rpartition("\n\n")[2]  # A note of any edit comes first.
    if outcome.startswith("Not sent:"):
        return outcome
    if "are not valid" in outcome:
        return "Not sent: that payment's details were refused."
    if not outcome.startswith('{"paid"'):  # It was rejected, or a person has said how it ended.
        return "Understood. I'll do nothing more about that payment."

    receipt = json.loads(outcome)
    sent = f"I sent {euros(receipt['paid'])} to {receipt['to']}."
    if Decimal(receipt["owed"]) == 0:
        return f"{sent} The invoice is paid."
    return f"{sent} We still owe {euros(receipt['owed'])}."


def reply_to_list(payments):
    if not payments:
        return "Nothing has been paid yet."
    return f"Paid so far: {'; '.join(payments)}."


def euros(amount):
    return f"€{Decimal(amount):,.2f}"


def call(text, name, **args):
    return AIMessage(text, tool_calls=[{"name": name, "args": args}])
