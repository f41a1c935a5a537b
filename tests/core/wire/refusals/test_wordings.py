"""Each kind of refusal, in the words that providers have been reported to use. The servers here are scripted."""

import json

import pytest

from tests.adapters.test_transports import http, model_at, raw_server
from toolcall import AIMessage, HumanMessage, ProviderError, SystemMessage, ToolMessage
from toolcall.testing import PROVIDERS, FakeProvider, HttpError

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")

CHAT = "openai-chat:new"
RESPONSES = "openai:new"
CLAUDE = "anthropic:new"
GEMINI = "gemini:new"
BEDROCK = "bedrock:new"
PNG = {"type": "image", "mime_type": "image/png", "base64": "iVBORw0KGgo="}
PDF = {"type": "file", "mime_type": "application/pdf", "base64": "JVBERi0xLjQ="}
SOUND = {"type": "audio", "mime_type": "audio/mpeg", "base64": "SUQzBAAAAAA="}
ANSWER = {"title": "Answer", "type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}


def pay(amount: int) -> str:
    """Pay."""
    return "paid"


def refused_once(model, message, history="Hi", *, status=400, **options):
    """Return the bodies of the refused request and of the next, as JSON text, and the reply."""
    with FakeProvider([HttpError(status, message), "Done."]) as fake:
        reply = fake.model(model, max_retries=0).invoke(history, **options)
    first, second = (json.dumps(request.body) for request in fake.requests)
    return first, second, reply


def after_a_call(result):
    asks = AIMessage(tool_calls=[{"id": "abcdefghi", "name": "pay", "args": {"amount": 1}}])
    return [HumanMessage("Pay."), asks, ToolMessage(result, tool_call_id="abcdefghi")]


@pytest.mark.parametrize(
    ("model", "setting", "value", "field", "message"),
    [
        (CHAT, "temperature", 0, "temperature", "Unsupported parameter: 'temperature' is not supported."),
        (RESPONSES, "top_p", 0.5, "top_p", "Unsupported parameter: 'top_p' is not supported with this model."),
        (CHAT, "temperature", 0.2, "temperature", "'temperature' does not support 0.2 with this model."),
        (CHAT, "temperature", 0.2, "temperature", "invalid temperature: only 1 is allowed for this model"),
        (CHAT, "stop", "x", "stop", "Argument not supported on this model: stop"),
        (CHAT, "seed", 1, "seed", "property 'seed' is unsupported"),
        (CHAT, "seed", 1, "seed", '[{"type":"extra_forbidden","loc":["body","seed"],"msg":"No"}]'),
        (CHAT, "seed", 1, "seed", 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'),
        (CHAT, "reasoning_effort", "low", "reasoning_effort", "Model new does not support parameter reasoningEffort."),
        (CHAT, "reasoning_effort", "low", "reasoning_effort", '"new" does not support thinking'),
        (CHAT, "reasoning_effort", "low", "reasoning_effort", "`reasoning_effort` must be one of `none` or `default`"),
        (RESPONSES, "reasoning_effort", "low", "reasoning", "Unsupported parameter: 'reasoning.effort'."),
        (CLAUDE, "reasoning_effort", "low", "effort", "This model does not support the effort parameter."),
        (BEDROCK, "temperature", 0, "temperature", "`temperature` is deprecated for this model."),
        (BEDROCK, "stop", "x", "stopSequences", "This model doesn't support the stopSequences field."),
        (GEMINI, "top_k", 3, "topK", "Unknown name \"top_k\" at 'generation_config': Cannot find field."),
    ],
)
def test_an_unsupported_setting_is_left_out(model, setting, value, field, message):
    first, second, reply = refused_once(model, message, **{setting: value})
    assert f'"{field}"' in first
    assert f'"{field}"' not in second
    assert any(change["lossy"] for change in reply.response_metadata["adjustments"])


@pytest.mark.parametrize(
    ("model", "message", "field"),
    [
        ("vllm:new", "Unsupported parameter: 'max_tokens'. Use 'max_new_tokens' instead.", "max_new_tokens"),
        (CHAT, "Unrecognized request argument supplied: max_completion_tokens", "max_tokens"),
    ],
)
def test_a_renamed_setting_keeps_its_value(model, message, field):
    _, second, reply = refused_once(model, message, max_tokens=50)
    assert json.loads(second)[field] == 50
    assert not any(change["lossy"] for change in reply.response_metadata["adjustments"])


def test_advice_to_use_another_setting_is_not_a_new_name():
    _, second, _ = refused_once(CHAT, "Unsupported parameter: 'temperature'. Use 'top_p' instead.", temperature=0.5)
    assert "0.5" not in second


@pytest.mark.parametrize(
    ("model", "asked", "message", "sent"),
    [
        (CHAT, "none", "'reasoning_effort' does not support 'none'. Supported values are: 'medium', 'high'.", "medium"),
        (RESPONSES, "max", "Unsupported value: 'max' is not supported. Supported values are: 'low', 'high'.", "high"),
        (CHAT, "minimal", "`reasoning_effort` must be one of `low`, `medium`, or `high`", "low"),
        (
            "mistral:new",
            "low",
            "reasoning_effort low is not supported for this model, supported values: [<ReasoningEffort.high: 'high'>]",
            "high",
        ),
        (
            CHAT,
            "max",
            '{"loc":["body","reasoning_effort"],"msg":"Input should be \'low\' or \'high\'","input":"max"}',
            "high",
        ),
        (
            "vllm:new",
            "xhigh",
            "1 validation error:\n  {'type': 'literal_error', 'loc': ('body', 'reasoning_effort'), "
            "'msg': \"Input should be 'low' or 'medium'\", 'input': 'xhigh'}",
            "medium",
        ),
        (CHAT, "none", "Reasoning is mandatory for this endpoint and cannot be disabled.", "minimal"),
        (CLAUDE, "xhigh", "This model does not support effort level 'xhigh'. Supported levels: high, low.", "high"),
        (CLAUDE, "none", '"thinking.type.disabled" is not supported for this model.', "low"),
        (CLAUDE, "low", "adaptive thinking is not supported on this model", "budget_tokens"),
        (
            "anthropic:claude-haiku-4-5-next",
            "low",
            '"thinking.type.enabled" is not supported for this model.',
            "adaptive",
        ),
        (GEMINI, "low", "Thinking level LOW is not supported for this model.", "MEDIUM"),
        (GEMINI, "high", "Thinking level is unsupported: THINKING_LEVEL_HIGH", "MEDIUM"),
    ],
)
def test_reasoning_is_asked_for_in_the_nearest_way(model, asked, message, sent):
    first, second, _ = refused_once(model, message, reasoning_effort=asked)
    assert f'"{sent}"' not in first
    assert f'"{sent}"' in second


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_forced_choice_becomes_an_instruction_on_every_wire(provider):
    with FakeProvider([HttpError(400, "Thinking mode does not support this tool_choice"), "Done."]) as fake:
        model = fake.model(f"{provider}:new", profile={"tool_choices": ["any"]})
        model.bind_tools([pay], tool_choice="any").invoke("Hi")
    assert "You must answer by calling a tool." in json.dumps(fake.requests[1].body)


@pytest.mark.parametrize(
    ("model", "message", "is_still_forced"),
    [
        (CHAT, "tool_choice 'specified' is incompatible with thinking enabled", True),
        (CHAT, "Invalid tool_choice type: 'object'. Supported string values: none, auto, required", True),
        (CHAT, "The tool_choice parameter does not support being set to required or object in thinking mode", False),
        (BEDROCK, "This model doesn't support the toolConfig.toolChoice.tool field.", True),
        (CLAUDE, 'tool_choice: type "tool" and "any" are not supported for this model.', False),
    ],
)
def test_a_named_choice_loses_no_more_than_was_refused(model, message, is_still_forced):
    _, _, reply = refused_once(model, message, tools=[pay], tool_choice="pay")
    is_lossy = any(change["lossy"] for change in reply.response_metadata["adjustments"])
    assert is_lossy != is_still_forced


@pytest.mark.parametrize(
    ("model", "message", "options", "gone"),
    [
        (CLAUDE, "tools.0.custom.strict: Extra inputs are not permitted", {"strict": True}, '"strict"'),
        (CLAUDE, "The compiled grammar is too large", {"strict": True}, '"strict"'),
        (BEDROCK, "This model doesn't support the strict field.", {"strict": True}, '"strict"'),
        (CHAT, "Unknown parameter: 'tools[0].function.strict'.", {"strict": True}, '"strict"'),
        (CHAT, "Unsupported parameter: 'parallel_tool_calls'", {"parallel_tool_calls": False}, "parallel_tool_calls"),
        (CHAT, "'response_format' of type 'json_schema' is not supported", {"response_format": ANSWER}, "json_schema"),
    ],
)
def test_a_refused_switch_is_left_out(model, message, options, gone):
    first, second, _ = refused_once(model, message, tools=[pay], **options)
    assert gone in first
    assert gone not in second


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_refused_system_prompt_becomes_user_text_on_every_wire(provider):
    message = "Unsupported value: 'messages[0].role' does not support 'system' with this model."
    history = [SystemMessage("Be brief."), HumanMessage("Hi"), AIMessage("Hello."), SystemMessage("Be kind.")]
    _, second, _ = refused_once(provider, message, history)
    assert '"system' not in second
    assert r"<system>\nBe brief.\n</system>" in second
    assert r"<system>\nBe kind.\n</system>" in second


@pytest.mark.parametrize(
    ("message", "history", "roles"),
    [
        ("System message must be at the beginning.", [("user", "a"), ("system", "b")], ["user", "user"]),
        ("Conversation roles must alternate user/assistant", [("user", "a"), ("user", "b")], ["user"]),
        (
            "Unexpected role 'user' after role 'tool'",
            [*after_a_call("paid"), ("user", "b")],
            ["user", "assistant", "tool", "assistant", "user"],
        ),
    ],
)
def test_a_refused_order_of_roles_is_repaired(message, history, roles):
    _, second, _ = refused_once(CHAT, message, history)
    assert [turn["role"] for turn in json.loads(second)["messages"]] == roles


@pytest.mark.parametrize(
    ("status", "message", "refused", "kept"),
    [
        (400, "Invalid content type. image_url is only supported by certain models.", PNG, PDF),
        (404, "No endpoints found that support image input", PNG, PDF),
        (500, "image input is not supported - hint: you may need to provide the mmproj", PNG, PDF),
        (400, "Content blocks are expected to be either text or image_url type.", SOUND, PNG),
        (400, "This model doesn't support the audio content block that you provided.", SOUND, PNG),
        (400, "This model doesn't support the document content block that you provided.", PDF, PNG),
        (400, "messages[1]: unknown variant `file`, expected one of `text`, `image_url`", PDF, PNG),
        (400, "but got unsupported MIME type 'audio/mpeg'. Please see", SOUND, PDF),
    ],
)
def test_only_the_refused_kind_of_attachment_is_left_out(status, message, refused, kept):
    first, second, _ = refused_once(CHAT, message, [HumanMessage([refused, kept])], status=status)
    assert refused["base64"] in first
    assert refused["base64"] not in second
    assert kept["base64"] in second


def test_an_image_that_a_result_cannot_hold_follows_it():
    _, second, _ = refused_once(RESPONSES, "Output of tool call should be 'Input text'", after_a_call([PNG]))
    last_item = json.loads(second)["input"][-1]
    assert last_item["role"] == "user"
    assert PNG["base64"] in json.dumps(last_item)


def test_an_image_is_moved_out_of_a_result_before_it_is_given_up():
    refusal = HttpError(400, "This model doesn't support the image field for user messages.")
    with FakeProvider([refusal, refusal, "Done."]) as fake:
        fake.model("bedrock", profile={"result_media": ".*"}).invoke(after_a_call([PNG]), tools=[pay])
    has_image = [PNG["base64"] in json.dumps(request.body) for request in fake.requests]
    assert has_image == [True, True, False]


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("Invalid 'temperature': decimal above maximum value. Expected a value <= 1", {"temperature": 1.5}),
        ("Unsupported value: 'temperature' does not support 7 with this model.", {"temperature": 7}),
        ("Unsupported parameter: 'temperature'", {"temperature": -1}),
        ("`reasoning_effort` must be one of `low`, `medium`, or `high`", {"reasoning_effort": "hihg"}),
        ("Invalid value: 'low'. Supported values are: 'auto' and 'flex'.", {"reasoning_effort": "low"}),
        ("max_tokens is too large: 900000.", {"max_tokens": 900_000}),
        ("Unsupported parameter: 'top_p'", {"temperature": 0}),
        ("Invalid schema for function 'pay'", {"tools": [pay]}),
        ("Unsupported parameter: 'temperature'", {"extra_body": {"temperature": 0}}),
        ("Unsupported parameter: 'temperature'", {"temperature": 1, "extra_body": {"temperature": 0}}),
        ("Unknown parameter: 'thinking'", {"reasoning_effort": "low", "extra_body": {"thinking": {"type": "on"}}}),
        (
            "Thinking mode does not support this tool_choice",
            {"tools": [pay], "tool_choice": "any", "extra_body": {"tool_choice": "required"}},
        ),
    ],
)
def test_the_callers_own_mistake_is_raised_at_once(message, options):
    with FakeProvider([HttpError(400, message), "Done."]) as fake, pytest.raises(ProviderError):
        fake.model(CHAT).invoke("Hi", **options)
    assert len(fake.requests) == 1


def requests_made(error, **options):
    """Return how many requests a call makes when each gets `error`. Each lesson is one more."""
    with raw_server() as server:
        server.answer = http(400, json.dumps({"error": error}).encode(), "application/json")
        with pytest.raises(ProviderError):
            model_at(server.url, CHAT).invoke("Hi", **options)
    return server.count


@pytest.mark.parametrize(
    ("code", "param", "options", "is_learned"),
    [
        ("unsupported_parameter", "seed", {"seed": 1}, True),
        ("unknown_parameter", "top_p", {"top_p": 0.5}, True),
        ("unsupported_value", "temperature", {"temperature": 0}, True),
        ("unsupported_value", "reasoning_effort", {"reasoning_effort": "low"}, True),
        ("unsupported_value", "tool_choice", {"tools": [pay], "tool_choice": "any"}, True),
        ("unsupported_value", "temperature", {"temperature": -1}, False),
        ("unsupported_value", "max_completion_tokens", {"max_tokens": 50}, False),
        ("invalid_value", "temperature", {"temperature": 0}, False),
        ("unsupported_parameter", None, {"temperature": 0}, False),
    ],
)
def test_a_code_and_a_param_say_what_an_unknown_wording_does_not(code, param, options, is_learned):
    count = requests_made({"message": "Not here.", "code": code, "param": param}, **options)
    assert (count > 1) == is_learned
