"""What the tests of approval share."""

import pytest

from ...kit import asked, decide

modes = pytest.mark.parametrize("mode", ["batched", "per_call"])


def shown(state):
    value = asked(state).value
    return [(action["name"], action["args"]) for action in value.get("action_requests", [value])]


def edit(call_id, name="pay", **args):
    return decide("edit", call_id, edited_action={"name": name, "args": args})
