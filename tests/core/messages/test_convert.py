"""Strings, pairs and dicts become message objects."""

from toolcall import AIMessage, HumanMessage, SystemMessage, ToolMessage
from toolcall.messages import convert_to_messages


def test_loose_forms_become_messages():
    good, cut = ({"id": text, "function": {"name": "pay", "arguments": text}} for text in ('{"n": 1}', '{"n": 1'))
    system, human, plain, ai, result = convert_to_messages(
        [
            {"role": "developer", "content": "Be brief."},
            ("user", "Pay."),
            "Now.",
            {"role": "assistant", "content": None, "tool_calls": [good, cut]},
            {"role": "tool", "content": "Paid.", "tool_call_id": "1"},
        ]
    )
    assert system == SystemMessage("Be brief.")
    assert human == HumanMessage("Pay.")
    assert plain == HumanMessage("Now.")
    assert [call["args"] for call in ai.tool_calls + ai.invalid_tool_calls] == [{"n": 1}, '{"n": 1']
    assert result == ToolMessage("Paid.", tool_call_id="1")
    for one in ("Pay.", human, ("user", "Pay."), {"role": "user", "content": "Pay."}, iter([human])):
        assert convert_to_messages(one) == [human]


def test_calls_and_results_in_anthropic_style_dicts_are_kept():
    use = {"type": "tool_use", "id": "a", "name": "add", "input": {"a": 1}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "no", "is_error": True}
    given = [{"role": "assistant", "content": ["Adding.", use]}, {"role": "user", "content": [result, "Again."]}]
    assert convert_to_messages(given) == [
        AIMessage("Adding.", tool_calls=[{"name": "add", "args": {"a": 1}, "id": "a"}]),
        ToolMessage("no", tool_call_id="a", status="error"),
        HumanMessage("Again."),
    ]


def test_a_call_that_is_also_spelt_in_other_fields_is_read_once():
    function = {"name": "pay", "arguments": "{}"}
    made = {"id": "a", "call_id": "z", "function": function}
    (message,) = convert_to_messages([{"role": "assistant", "tool_calls": [made], "function_call": function}])
    assert message.tool_calls == [{"name": "pay", "args": {}, "id": "a", "type": "tool_call"}]
