"""The strict parse of a finished call's arguments, and its limits."""

import pytest

from toolcall import ProviderError

from .support import Streaming, piece, pieces


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (lambda: nested(128), None),
        (lambda: nested(129), "128 levels"),
        (lambda: nested(100_000), "128 levels"),
        (lambda: '{"a": "' + "é" * (16 << 20) + '"}', "32 MiB"),
        (lambda: '{"a": 1, "a": 1}', None),
        (lambda: '{"a": 1, "a": 2}', "twice"),
        (lambda: '{"a": NaN}', "not finite"),
        (lambda: '{"a": 1e999}', "not finite"),
        (lambda: '{"a": "\\ud83d"}', "surrogate"),
        (lambda: '{"a": 1,}', "cannot be read"),
    ],
)
def test_a_bad_call_spoils_only_itself(text, fault):
    reply = Streaming([*pieces(text()), piece("{}", 1, name="log")]).invoke("Go.")
    assert [call["name"] for call in reply.tool_calls] == (["log"] if fault else ["pay", "log"])
    assert all(fault in call["error"] for call in reply.invalid_tool_calls)


def test_the_limit_on_calls():
    calls = [piece("{}", index, name="pay") for index in range(1025)]
    assert len({call["id"] for call in Streaming(calls[:-1]).invoke("Go.").tool_calls}) == 1024
    with pytest.raises(ProviderError, match="1,024"):
        Streaming(calls).invoke("Go.")
