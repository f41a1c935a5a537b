"""`toolcall convert`, and `check` on the same files."""

import json

import pytest

from .support import run_command

CALL = {"type": "function_call", "call_id": "c1", "name": "pay", "arguments": '{"cents": 5}'}
ITEMS = [
    {"role": "user", "content": "Pay Zoë."},
    CALL,
    {"type": "function_call_output", "call_id": "c1", "output": "Ok"},
]
AS_ANTHROPIC = [
    {"role": "user", "content": "Pay Zoë."},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "pay", "input": {"cents": 5}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Ok"}]},
]


@pytest.fixture
def saved(tmp_path):
    def save(*values):
        path = tmp_path / "chats.jsonl"
        path.write_text("\n".join(map(json.dumps, values)))
        return str(path)

    return save


def convert(capsys, source, target, path):
    return run_command(capsys, "convert", "--from", source, "--to", target, path)


@pytest.mark.parametrize(
    ("lines", "count"),
    [([ITEMS], 1), (ITEMS, 1), ([{"input": ITEMS}], 1), ([{"input": ITEMS}, ITEMS], 2), ([[ITEMS, ITEMS]], 2)],
)
def test_each_conversation_becomes_a_line(capsys, saved, lines, count):
    result = convert(capsys, "openai", "anthropic", saved(*lines))
    assert (result.status, result.err) == (0, "")
    assert list(map(json.loads, result.out.splitlines())) == [{"messages": AS_ANTHROPIC}] * count
    assert f"{3 * count} messages" in run_command(capsys, "check", saved(*lines), "-p", "anthropic").out


@pytest.mark.parametrize("target", ["toolcall", "openai-chat", "anthropic", "gemini", "bedrock", "mistral", "cohere"])
def test_check_and_convert_read_what_convert_writes(capsys, saved, target):
    path = saved(json.loads(convert(capsys, "openai", target, saved(ITEMS)).out))
    assert json.loads(convert(capsys, target, "anthropic", path).out) == {"messages": AS_ANTHROPIC}
    for options in ([], ["--from", target]):
        result = run_command(capsys, "check", path, "-p", "anthropic", *options)
        assert result.status == 0
        assert "3 messages" in result.out


def test_a_loss_is_reported_with_its_place(capsys, saved):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "secret"}
    result = convert(capsys, "openai", "anthropic", saved({"input": ITEMS, "user_id": 7}, [reasoning, CALL]))
    assert result.status == 1
    assert len(result.out.splitlines()) == 2
    assert "conversation 2: anthropic: Reasoning" in result.err
    assert "not converted: 'user_id'" in result.err


@pytest.mark.parametrize(
    ("source", "lines", "advice"),
    [
        ("openai-chat", [AS_ANTHROPIC], "--from anthropic"),
        ("openai", [ITEMS, [{"role": "robot", "content": "Hi"}]], "conversation 2"),
        ("openai", [ITEMS, CALL], "Item 2"),
        ("gemini", [{"messages": []}], "'contents'"),
        ("toolcall", [[ITEMS[0]]], "dumps"),
        ("opnai", [ITEMS], "Did you mean"),
    ],
)
def test_bad_input_prints_nothing(capsys, saved, source, lines, advice):
    result = convert(capsys, source, "anthropic", saved(*lines))
    assert (result.status, result.out) == (2, "")
    assert advice in result.err
