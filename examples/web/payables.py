"""The agent's tools: two invoices, and a pretend account that pays them."""

import re
import sqlite3
from contextlib import closing, contextmanager
from decimal import Decimal

from pydantic import BaseModel, Field, field_validator
from pydantic_core import PydanticCustomError

from toolcall import tool
from toolcall.agent import ToolRuntime
from toolcall.tools import ToolException

# Each vendor has one invoice.
INVOICES: dict[str, dict] = {
    "Northwind Paper": {"invoice": "INV-2041", "total": Decimal(1280)},
    # What a tool returns is often written by a stranger. The page shows it, and never runs it.
    "Contoso Freight": {"invoice": "INV-2057", "total": Decimal(342), "note": "<img src=x onerror=alert(1)>"},
}
PLAIN_AMOUNT = re.compile(r"[0-9]+(\.[0-9]{1,2})?")


class Payment(BaseModel):
    """Checked for a model's call and for a reviewer's edit alike, so the page needs no rules of its own."""

    payee: str = Field(description="The vendor's name, as it is on the invoice.")
    amount: Decimal = Field(description="In euros.")
    reference: str = Field(max_length=140, description="Shown to the payee.")

    @field_validator("payee")
    @classmethod
    def is_a_vendor(cls, payee):
        if payee not in INVOICES:
            raise refusal(f"Enter a vendor with an invoice: {' or '.join(INVOICES)}.")
        return payee

    @field_validator("amount", mode="before")
    @classmethod
    def is_written_plainly(cls, amount):
        # Decimal would take 1.280, which is over a thousand euros to much of Europe, as 1.28.
        text = str(amount).strip()
        if not PLAIN_AMOUNT.fullmatch(text) or Decimal(text) == 0:
            raise refusal("Enter an amount above 0, such as 80 or 80.50, with no commas and at most two decimals.")
        return text

    @field_validator("amount")
    @classmethod
    def is_within_the_invoice(cls, amount, info):
        invoice = INVOICES.get(info.data.get("payee"))
        if invoice and amount > invoice["total"]:
            raise refusal(f"Enter no more than the invoice's total, {invoice['total']}.")
        return amount


def refusal(reason):
    """Return a validation error with just this text. Pydantic would put "Value error" before a `ValueError`'s."""
    return PydanticCustomError("payment", "{reason}", {"reason": reason})


class Ledger:
    """The payments that have been sent, in a SQLite file."""

    def __init__(self, path):
        self.path = path

    def payments(self):
        with self._transaction() as db:
            return self._payments(db)

    def owed(self, vendor):
        with self._transaction() as db:
            return self._owed(db, vendor)

    def pay(self, payee, amount, reference, key):
        """Record a payment, once for each `key`, and return what is still owed. Two chats cannot pay the same debt."""
        with self._transaction() as db:
            owed = self._owed(db, payee)
            if db.execute("SELECT 1 FROM payment_keys_v1 WHERE key = ?", (key,)).fetchone():
                return owed
            if owed == 0:
                raise ToolException(f"Not sent: {INVOICES[payee]['invoice']} is already paid.")
            if amount > owed:
                raise ToolException(f"Not sent: only €{owed:,.2f} is still owed.")
            db.execute("INSERT INTO payments_v1 VALUES (?, ?, ?)", (payee, str(amount), reference))
            db.execute("INSERT INTO payment_keys_v1 VALUES (?)", (key,))
        return owed - amount

    @contextmanager
    def _transaction(self):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("BEGIN IMMEDIATE")
            db.execute("CREATE TABLE IF NOT EXISTS payments_v1 (payee, amount, reference)")
            db.execute("CREATE TABLE IF NOT EXISTS payment_keys_v1 (key PRIMARY KEY)")
            yield db

    def _payments(self, db):
        rows = db.execute("SELECT payee, CAST(amount AS TEXT) FROM payments_v1")
        return [(payee, Decimal(amount)) for payee, amount in rows]

    def _owed(self, db, vendor):
        paid = sum(amount for payee, amount in self._payments(db) if payee == vendor)
        return max(INVOICES[vendor]["total"] - paid, Decimal(0))


def make_tools(ledger):
    @tool(idempotent=True, handle_tool_error=True)
    def find_invoice(vendor: str) -> dict:
        """Find a vendor's invoice, and what is still owed on it. Amounts are in euros."""
        matches = [name for name in INVOICES if vendor.lower() in name.lower()]
        if len(matches) != 1:
            raise ToolException(f"Name one of these vendors: {', '.join(INVOICES)}.")
        [name] = matches
        return {"vendor": name, **INVOICES[name], "owed": ledger.owed(name)}

    @tool(args_schema=Payment, handle_tool_error=True)
    def send_payment(payee: str, amount: Decimal, reference: str, runtime: ToolRuntime) -> dict:
        """Pay all or part of what is owed on a vendor's invoice. This cannot be undone."""
        # "Run again" after a crash has the same key, so money that has gone is not sent twice.
        owed = ledger.pay(payee, amount, reference, runtime.idempotency_key)
        return {"paid": amount, "to": payee, "owed": owed}

    @tool(idempotent=True)
    def list_payments() -> dict:
        """List the payments that have been sent."""
        return {"payments": [f"€{amount:,.2f} to {payee}" for payee, amount in ledger.payments()]}

    return [find_invoice, send_payment, list_payments]
