"""What the tests of approval share."""

import pytest

from toolcall import tool

from ...kit import asked, decide

modes = pytest.mark.parametrize("mode", ["batched", "per_call"])
strict_or_not = pytest.mark.parametrize("strict", [False, True], ids=["lenient", "strict"])


def actions(state):
    value = asked(state).value
    return value.get("action_requests", [value])


def shown(state):
    return [(action["name"], action["args"]) for action in actions(state)]


def resolved(state):
    (action,) = actions(state)
    return action["resolved_args"]


def edit(call_id, name="pay", **args):
    return decide("edit", call_id, edited_action={"name": name, "args": args})


def taking(annotation, got):
    @tool
    def pay(amount: annotation) -> str:
        """Pay."""
        got.append(amount)
        return "paid"

    return pay
