"""Summarization, context editing, tool selection and prompt caching."""

import json
from itertools import repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcall import AIMessage, HumanMessage, ProviderError, SystemMessage, ToolMessage, tool
from toolcall.agent import InMemorySaver, StructuredOutputValidationError, create_agent
from toolcall.agent.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    LLMToolSelectorMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    PromptCachingMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
)
from toolcall.testing import PROVIDERS, ContextOverflow, FakeProvider, HttpError, ScriptedModel

from .support import THREAD, approve, calls, last, payer, pays, results

OVERFLOW = ProviderError("Too long.", "context_overflow")


def history(*batches, size=1):
    """A question, and then a reply with its results for each number of calls."""
    messages = [HumanMessage("Question.")]
    for turn, count in enumerate(batches):
        ids = [f"c{turn}_{n}" for n in range(count)]
        messages.append(AIMessage(tool_calls=[{"name": "pay", "args": {"for": f"arg-{i}"}, "id": i} for i in ids]))
        messages += [ToolMessage(f"fact-{i}" + "." * size, tool_call_id=i) for i in ids]
    return messages


def summarizing(script=("Done.",), summaries=None, others=(), **settings):
    model = ScriptedModel(script)
    writer = ScriptedModel(summaries or repeat("Gist."))
    stack = [*others, SummarizationMiddleware(writer, **settings)]
    return create_agent(model, middleware=stack, checkpointer=InMemorySaver()), model, writer


@given(
    st.lists(st.integers(1, 4), max_size=6),
    st.tuples(st.just("messages"), st.integers(1, 9)) | st.tuples(st.just("tokens"), st.integers(1, 200)),
    st.sampled_from([1, 30, None]),
)
def test_nothing_is_parted_or_dropped(batches, keep, piece):
    settings = {"keep": keep, "trim_tokens_to_summarize": piece, "summary_prompt": "{messages}"}
    agent, model, writer = summarizing(trigger=("messages", 1), **settings)
    before = history(*batches)
    agent.invoke({"messages": before}, THREAD)
    sent = model.requests[0].messages
    asked = [call["id"] for message in sent if isinstance(message, AIMessage) for call in message.tool_calls]
    assert asked == [message.tool_call_id for message in sent if isinstance(message, ToolMessage)]
    read = "".join(r.messages[0].text.removeprefix("Summary of what came before: Gist.") for r in writer.requests)
    for message in before:
        assert message.text in read.replace("\n", "") or message.text in [kept.text for kept in sent]
    assert sent[-1].text == before[-1].text
    assert keep[0] == "tokens" or len(sent) >= min(keep[1], len(before))


def test_the_summary_takes_the_place_of_the_old_messages_and_is_not_streamed(run):
    agent, _, writer = summarizing(trigger=("messages", 4), keep=("messages", 2))
    items = run.stream(agent, [SystemMessage("Rules."), *history(2, 2)], ["messages", "updates"])
    rules, summary, *kept = agent.get_state(THREAD).values["messages"]
    assert rules.text == "Rules."
    assert summary.type == "human"
    assert len(kept) == 4
    assert summary.text.endswith("Gist.")
    assert "".join(item[0].text for mode, item in items if mode == "messages") == "Done."
    update = items[0][1]["SummarizationMiddleware.before_model"]["messages"]
    assert [message.type for message in update] == ["human", "remove", "remove", "remove"]
    assert "arg-c0_1" in writer.requests[0].messages[0].text


def test_pieces_are_bounded_and_carry_the_summary_and_attachments(run):
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    settings = {"trigger": ("messages", 2), "keep": ("messages", 1), "trim_tokens_to_summarize": 100}
    agent, _, writer = summarizing(summaries=["One.", *["Next."] * 9], summary_prompt="Sum {up}.", **settings)
    run(agent, [HumanMessage(["x" * 1000, image]), AIMessage("Yes."), HumanMessage("Go.")])
    prompts = [request.messages[0] for request in writer.requests]
    assert sum(p.text.count("x") - p.text.count("Next") for p in prompts) == 1000
    assert max(len(p.text) for p in prompts) < 460
    assert "One." in prompts[1].text
    assert sum(isinstance(p.content, list) and image in p.content for p in prompts) == 1


@pytest.mark.parametrize(
    ("trigger", "fires"),
    [
        (None, False),
        (("messages", 5), True),
        (("messages", 6), False),
        ([("messages", 99), ("tokens", 10)], True),
        ({"messages": 99, "tokens": 10}, False),
        ([{"messages": 5, "tokens": 10}], True),
        (("fraction", 0.01), True),
        (("fraction", 0.5), False),
    ],
)
def test_triggers(run, trigger, fires):
    with FakeProvider(["Gist."]) as fake:
        writer = fake.model(profile={"max_input_tokens": 1000})
        summarizer = SummarizationMiddleware(writer, trigger=trigger, keep=("messages", 2))
        state = run(create_agent(ScriptedModel(["Done."]), middleware=[summarizer]), history(1, 1))
    assert len(state["messages"]) == (4 if fires else 6)


def test_earlier_names_and_a_summarizer_function(run):
    async def summarizer(messages):
        return f"{len(messages)} messages."

    with pytest.warns(DeprecationWarning):
        agent, _, _ = summarizing(max_tokens_before_summary=5, messages_to_keep=2, summarizer=summarizer)
    assert run(agent, history(1, 1))["messages"][0].text.endswith("3 messages.")


@pytest.mark.parametrize("fault", [ProviderError(), " ", AIMessage("Half a", finish_reason="length")])
def test_a_bad_summary_changes_nothing(run, fault, caplog):
    settings = {"trigger": ("messages", 2), "keep": ("messages", 2), "trim_tokens_to_summarize": 5}
    agent, _, _ = summarizing(summaries=["Good.", fault, *["Good."] * 20], **settings)
    assert [m.text for m in run(agent, history(1, 1))["messages"][:-1]] == [m.text for m in history(1, 1)]
    assert "history is unchanged" in caplog.text


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("order", [1, -1])
def test_an_overflow_is_compacted_and_sent_again(run, provider, order):
    with FakeProvider([ContextOverflow(), "Gist.", "Done."]) as fake:
        model = fake.model(provider)
        stack = [SummarizationMiddleware(model), ModelRetryMiddleware()][::order]
        agent = create_agent(model, [payer()[0]], middleware=stack, checkpointer=InMemorySaver())
        run(agent, history(1, 1, 1, size=400))
    summary, _, result, answer = agent.get_state(THREAD).values["messages"]
    assert summary.text.endswith("Gist.")
    assert result.tool_call_id == "c2_0"
    assert answer.text == "Done."
    assert "Gist." in str(fake.requests[2].body)
    assert "fact-c0" not in str(fake.requests[2].body)


@pytest.mark.parametrize(("batches", "summary", "tries"), [((1, 1), "Gist.", 2), ((1, 1), "", 1), ((), "Gist.", 1)])
def test_an_overflow_that_cannot_be_mended_is_raised(run, batches, summary, tries):
    agent, model, _ = summarizing([OVERFLOW] * 3, [summary])
    with pytest.raises(ProviderError, match="Too long"):
        run(agent, history(*batches))
    assert len(model.requests) == tries
    assert len(agent.get_state(THREAD).values["messages"]) == len(history(*batches))


def test_an_overflow_summary_is_filtered_before_it_is_sent(run):
    agent, model, _ = summarizing(
        [OVERFLOW, "Done."],
        ["It is a@b.com."],
        [PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)],
    )
    run(agent, history(1, 1))
    assert model.requests[1].messages[0].text.endswith("It is [REDACTED_EMAIL].")


def test_an_overflow_summary_is_of_the_stored_messages(run):
    editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=0, keep=0)])
    agent, _, writer = summarizing([OVERFLOW, "Done."], others=[editing])
    assert results(run(agent, history(1, 1)))[0].text == "fact-c1_0."
    assert "fact-c0_0" in writer.requests[0].messages[0].text


@pytest.mark.parametrize(
    ("settings", "cleared"),
    [
        ({}, 2),
        ({"trigger": 9999}, 0),
        ({"keep": 0}, 5),
        ({"keep": 6}, 0),
        ({"keep": 0, "clear_at_least": 250}, 3),
        ({"exclude_tools": ["pay"]}, 0),
        ({"clear_tool_inputs": True}, 2),
    ],
)
def test_context_editing(run, settings, cleared):
    model = ScriptedModel(["Done."])
    editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(**{"trigger": 10, **settings})])
    state = run(create_agent(model, [payer()[0]], middleware=[editing]), history(3, 2, size=400))
    sent = model.requests[0].messages
    assert [m.text == "[cleared]" for m in results({"messages": sent})] == [n < cleared for n in range(5)]
    assert [not call["args"] for call in sent[1].tool_calls] == ["clear_tool_inputs" in settings] * 2 + [False]
    assert all(m.text.startswith("fact") for m in results(state))
    assert state["messages"][1].tool_calls[0]["args"]


def named(name):
    return tool(name, description=f"Does {name}.")(lambda: name)


def selecting(answers, script=("Done.",), others=(), **settings):
    model = ScriptedModel(script)
    chooser = ScriptedModel(answers)
    tools = [payer()[0], *map(named, "abc"), {"type": "web_search"}]
    stack = [*others, LLMToolSelectorMiddleware(chooser, **settings)]
    return create_agent(model, tools, middleware=stack, checkpointer=InMemorySaver()), model, chooser


def offered(model):
    return [[getattr(item, "name", "provider's") for item in request.tools] for request in model.requests]


def test_selection_is_made_once_for_each_user_message(run):
    answers = ['{"tools": ["invented", "pay", "pay", "b", "a"]}', calls(("ToolSelectionResponse", {"tools": []}))]
    gate = HumanInTheLoopMiddleware({"pay": True})
    agent, model, chooser = selecting(answers, [pays(1), "Paid.", "Bye."], [gate], max_tools=2, always_include=["c"])
    assert not any("invented" in chunk.text for chunk, _ in run.stream(agent, "Pay."))
    assert last(run(agent, approve())) == "Paid."
    run(agent, "Thanks.")
    assert offered(model) == [["pay", "b", "c", "provider's"]] * 2 + [["c", "provider's"]]
    assert [request.messages[-1].text for request in chooser.requests] == ["Pay.", "Thanks."]
    assert "- a: Does a." in chooser.requests[0].messages[0].text


def test_a_forced_tool_is_kept(run):
    force = wrap_model_call(name="force")(lambda request, handler: handler(request.override(tool_choice="b")))
    agent, model, _ = selecting(['{"tools": ["a"]}'], others=[force])
    run(agent)
    assert offered(model) == [["a", "b", "provider's"]]


@pytest.mark.parametrize(("policy", "kept"), [("all", ["pay", "a", "b", "c"]), ("none", []), (["b"], ["b"])])
def test_an_unreadable_selection(run, policy, kept):
    bad = [ProviderError(kind="malformed_tool_call"), '{"tools": "a"}']
    agent, model, _ = selecting(bad, on_parsing_failure=policy)
    run(agent)
    assert offered(model) == [[*kept, "provider's"]]
    with pytest.raises(StructuredOutputValidationError, match="on_parsing_failure"):
        run(selecting(bad)[0])


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_agents_own_model_selects_on_every_wire(run, provider):
    with FakeProvider(['{"tools": ["b"]}', "Done."]) as fake:
        run(create_agent(fake.model(provider), map(named, "ab"), middleware=[LLMToolSelectorMiddleware()]))
    assert "Does b." in str(fake.requests[1].body)
    assert "Does a." not in str(fake.requests[1].body)


@pytest.mark.filterwarnings("error::toolcall.errors.AdjustmentWarning")
@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("order", [1, -1])
def test_cache_marks_reach_a_fallback_and_only_the_wires_that_need_them(run, provider, order):
    with FakeProvider(["Plain.", HttpError(401), "Cached."]) as fake:
        model = fake.model(provider)
        tools = [payer()[0]]
        run(create_agent(model, tools, system_prompt="Rules."))
        stack = [PromptCachingMiddleware("1h"), ModelFallbackMiddleware(model)][::order]
        assert (
            last(run(create_agent(fake.model("anthropic"), tools, system_prompt="Rules.", middleware=stack)))
            == "Cached."
        )
    plain, _, cached = (request.body for request in fake.requests)
    if mark := {"anthropic": "cache_control", "bedrock": "cachePoint"}.get(provider):
        assert mark in json.dumps(cached)
        assert '"1h"' in json.dumps(cached)
        assert mark not in json.dumps(plain)
    else:
        assert cached == plain


def test_a_custom_model_gets_the_cache_setting(run):
    model = ScriptedModel(["Done."])
    run(create_agent(model, middleware=[PromptCachingMiddleware()]))
    assert model.requests[0].options["prompt_cache"] == "5m"
