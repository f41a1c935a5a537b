"""The tools that move money."""

from toolcall import tool
from toolcall.tools import OutcomeUnknownError

from .ledger import Effect

# In seconds. A busy machine may time out a call that has not stalled, and the audit holds for that too.
PAYMENT_TIMEOUT = 0.03
DELEGATION_TIMEOUT = 0.06
STALL = 0.1


class BankError(Exception):
    """Raised after the money has moved."""


def defaults(release):
    return {release.amount_name: release.default_cents, "currency": release.default_currency, "memo": ""}


def payment_tool(name, worker, has_timeout):
    release = worker.release

    def with_cents(
        ref: str, to: str, cents: int = release.default_cents, currency: str = release.default_currency, memo: str = ""
    ) -> str:
        """Move money."""
        return _move(worker, name, {"ref": ref, "to": to, "cents": cents, "currency": currency, "memo": memo})

    def with_amount(
        ref: str, to: str, amount: int = release.default_cents, currency: str = release.default_currency, memo: str = ""
    ) -> str:
        """Move money."""
        return _move(worker, name, {"ref": ref, "to": to, "amount": amount, "currency": currency, "memo": memo})

    functions = {"cents": with_cents, "amount": with_amount}
    return tool(name, timeout=PAYMENT_TIMEOUT if has_timeout else None)(functions[release.amount_name])


def _move(worker, name, args):
    ref = args["ref"]
    with worker.while_alive():
        mishap = _next_mishap(worker.ledger, ref)
        if mishap == "dies before":
            worker.die()
    if mishap == "stalls before":
        worker.stall(STALL)

    with worker.while_alive():
        cents = args[worker.release.amount_name]
        worker.ledger.entries.append(Effect(ref, name, args, cents, raised=mishap == "raises"))
        if mishap == "dies after":
            worker.die()

    if mishap == "stalls after":
        worker.stall(STALL)
    if mishap == "raises":
        raise BankError("The receipt could not be printed.")
    if mishap == "loses the answer":
        raise OutcomeUnknownError("The bank did not answer.")
    return f"Sent to {args['to']}."


def _next_mishap(ledger, ref):
    remaining = ledger.orders[ref].mishaps[ledger.attempts[ref] :]
    ledger.attempts[ref] += 1
    return next(iter(remaining), None)
