"""Sending a refused request again: what is reported and remembered, and when it stops."""

import asyncio
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall import ProviderError, init_chat_model
from toolcall.chat_models import fitting
from toolcall.errors import AdjustmentWarning
from toolcall.testing import FakeProvider, FixtureMismatchError, HttpError, StreamError, recording

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")

MODEL = "openai-chat:new"


def unsupported(field):
    return HttpError(400, f"Unsupported parameter: '{field}' is not supported with this model.")


def refusing(*fields):
    """Return a script that refuses the first of `fields` that a request has."""

    def answer(request):
        for field in fields:
            if field in request.body:
                return unsupported(field)
        return "Done."

    return answer


def sent(fake, field):
    return [field in request.body for request in fake.requests]


def adjustments(reply):
    return reply.response_metadata["adjustments"]


def streamed(model, text):
    first, *rest = model.stream(text)
    return sum(rest, first).to_message()


@pytest.mark.parametrize(
    "call",
    [lambda model, text: model.invoke(text), lambda model, text: asyncio.run(model.ainvoke(text)), streamed],
    ids=["invoke", "ainvoke", "stream"],
)
def test_a_lesson_is_remembered_and_reported_on_each_call(call):
    with FakeProvider(refusing("temperature")) as fake:
        model = fake.model(MODEL, temperature=0, max_retries=0)
        with pytest.warns(AdjustmentWarning, match="temperature"):
            first = call(model, "Hi")
        second = call(model, "Again")
    assert sent(fake, "temperature") == [True, False, False]
    assert [change["kind"] for change in adjustments(first)] == ["setting", "refusal"]
    assert adjustments(second) == adjustments(first)


def test_bound_copies_share_lessons_and_other_models_do_not():
    with FakeProvider(refusing("temperature")) as fake:
        model = fake.model(MODEL)
        model.bind(temperature=0).invoke("Hi")
        model.bind(temperature=1).invoke("Hi")
        fake.model(MODEL).invoke("Hi", temperature=0)
    assert sent(fake, "temperature") == [True, False, False, True, False]


def test_a_lesson_that_changes_nothing_in_a_call_is_not_reported():
    with FakeProvider(refusing("temperature")) as fake:
        model = fake.model(MODEL)
        model.invoke("Hi", temperature=0)
        assert adjustments(model.invoke("Hi")) == []


def test_learned_facts_spare_a_new_model_the_refusals():
    with FakeProvider(refusing("temperature", "seed")) as fake:
        model = fake.model(MODEL, temperature=0, seed=1)
        model.invoke("Hi")
        fake.requests.clear()
        fake.model(MODEL, temperature=0, seed=1, profile=model.learned_facts).invoke("Hi")
    assert model.learned_facts == {"settings": {"temperature": None, "seed": None}}
    assert len(fake.requests) == 1


def test_nothing_is_remembered_unless_the_new_request_is_accepted():
    with FakeProvider([unsupported("temperature"), HttpError(400, "No."), "Done."]) as fake:
        model = fake.model(MODEL, temperature=0)
        with pytest.raises(ProviderError, match="No"):
            model.invoke("Hi")
        model.invoke("Hi")
    assert sent(fake, "temperature") == [True, False, True]


def test_a_retry_keeps_the_lesson_and_a_refit_is_not_a_retry():
    with FakeProvider([unsupported("temperature"), HttpError(429, retry_after=0), "Done."]) as fake:
        fake.model(MODEL, temperature=0, max_retries=1).invoke("Hi")
    assert sent(fake, "temperature") == [True, False, False]


@pytest.mark.parametrize(
    ("reasoning", "no_reasoning"),
    [
        ({"reasoning_effort": "high"}, {"reasoning_effort": "none"}),
        ({}, {"extra_body": {"thinking": {"type": "disabled"}}}),
    ],
)
def test_a_setting_refused_while_reasoning_is_still_sent_without_it(reasoning, no_reasoning):
    with FakeProvider([unsupported("temperature"), "Done.", "Done."]) as fake:
        model = fake.model(MODEL, temperature=0)
        model.invoke("Hi", **reasoning)
        model.invoke("Hi", **no_reasoning)
    assert sent(fake, "temperature") == [True, False, True]


def test_a_lesson_also_corrects_the_facts_that_hold_while_reasoning():
    facts = {"reasons_by_default": True, "while_reasoning": {"tool_choices": ["any"]}}
    tool = {"name": "pay", "parameters": {"type": "object", "properties": {}}}
    with FakeProvider(refusing("tool_choice")) as fake:
        fake.model(MODEL, profile=facts).bind_tools([tool], tool_choice="any").invoke("Hi")
    assert sent(fake, "tool_choice") == [True, False]


def test_a_setting_refused_beside_another_is_still_sent_alone():
    refusal = HttpError(400, "`temperature` and `top_p` cannot both be specified for this model.")
    with FakeProvider([refusal, "Done.", "Done.", "Done."]) as fake:
        model = fake.model(MODEL, top_p=0.5)
        model.invoke("Hi", temperature=0)
        model.invoke("Hi", temperature=0)
        model.invoke("Hi")
    assert sent(fake, "top_p") == [True, False, False, True]


def test_one_schema_that_is_too_large_leaves_others_strict():
    tool = {"name": "pay", "parameters": {"type": "object", "properties": {"amount": {"type": "integer"}}}}
    with FakeProvider([HttpError(400, "The compiled grammar is too large"), "Done.", "Done."]) as fake:
        model = fake.model("anthropic:new").bind_tools([tool], strict=True)
        model.invoke("Hi")
        model.invoke("Hi")
    assert ["strict" in request.body["tools"][0] for request in fake.requests] == [True, False, True]


def test_a_refused_body_is_never_sent_twice():
    with FakeProvider(refusing("max_tokens", "max_completion_tokens")) as fake:
        fake.model(MODEL, max_tokens=9).invoke("Hi")
    assert sent(fake, "max_completion_tokens") == [True, False, False]
    assert sent(fake, "max_tokens") == [False, True, False]


def test_a_provider_that_always_names_something_new_is_given_up_on():
    def rename(request):
        (field,) = (key for key in request.body if key.startswith("max_"))
        return HttpError(400, f"Unsupported parameter: '{field}'. Use '{field}x' instead.")

    with FakeProvider(rename) as fake, pytest.raises(ProviderError):
        fake.model(MODEL, max_tokens=9).invoke("Hi")
    assert len(fake.requests) == 1 + fitting.MAX_REFITS


def test_a_stream_that_has_begun_is_not_sent_again():
    error = StreamError(status=400, message=unsupported("temperature").message)
    with FakeProvider([error, "Done."]) as fake, pytest.raises(ProviderError):
        streamed(fake.model(MODEL, temperature=0), "Hi")
    assert len(fake.requests) == 1


def test_one_setting_turns_it_off():
    with FakeProvider(refusing("temperature")) as fake, pytest.raises(ProviderError, match="temperature"):
        fake.model(MODEL, temperature=0, learn_from_refusals=False).invoke("Hi")


def test_the_setting_must_be_a_boolean():
    with pytest.raises(ValueError, match="True or False"):
        init_chat_model(MODEL, learn_from_refusals="no")


def test_a_loss_that_is_an_error_stops_the_second_request():
    with FakeProvider(refusing("temperature")) as fake, warnings.catch_warnings():
        warnings.simplefilter("error", AdjustmentWarning)
        with pytest.raises(AdjustmentWarning):
            fake.model(MODEL, temperature=0).invoke("Hi")
    assert len(fake.requests) == 1


def test_lessons_learned_at_the_same_moment_add_up():
    both_refused = threading.Barrier(2, timeout=30)

    def answer(request):
        level = request.body["reasoning_effort"]
        if level not in ("minimal", "max"):
            return "Done."
        both_refused.wait()
        return HttpError(400, f"Unsupported value: '{level}' is not supported with this model.")

    with FakeProvider(answer) as fake, ThreadPoolExecutor(2) as pool:
        model = fake.model(MODEL, reasoning_effort="high")
        list(pool.map(lambda level: model.invoke("Hi", reasoning_effort=level), ["minimal", "max"]))
    assert model.learned_facts == {"reasoning_levels": ("none", "low", "medium", "high", "xhigh")}


def offline_model():
    return init_chat_model(MODEL, temperature=0, base_url="http://127.0.0.1:9", api_key="test")


@pytest.mark.filterwarnings("error::toolcall.testing.UnusedExchangeWarning")
@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_a_replay_is_the_same_in_any_order(tmp_path, order):
    path = tmp_path / "fixture.json"
    with FakeProvider(refusing("temperature")) as fake, recording(path, "record"):
        model = fake.model(MODEL, temperature=0)
        recorded = {text: adjustments(model.invoke(text)) for text in ("a", "b")}
    assert sent(fake, "temperature") == [True, False, False]

    with recording(path):
        model = offline_model()
        replayed = {text: adjustments(model.invoke(text)) for text in order}
    assert replayed == recorded


def test_a_recording_does_not_depend_on_what_was_learned_outside_it(tmp_path):
    path = tmp_path / "fixture.json"
    with FakeProvider(refusing("temperature")) as fake:
        model = fake.model(MODEL, temperature=0)
        model.invoke("Before")
        with recording(path, "record"):
            model.invoke("Hi")
    with recording(path):
        assert offline_model().invoke("Hi").text == "Done."


def test_what_a_replay_teaches_stays_in_it(tmp_path):
    path = tmp_path / "fixture.json"
    with FakeProvider(refusing("temperature")) as fake, recording(path, "record"):
        fake.model(MODEL, temperature=0).invoke("Hi")
    model = offline_model()
    with recording(path):
        model.invoke("Hi")
    assert model.learned_facts == {}


def test_a_call_that_was_recorded_as_failing_still_fails(tmp_path):
    path = tmp_path / "fixture.json"
    with FakeProvider(refusing("temperature")) as fake, recording(path, "record"), pytest.raises(ProviderError):
        fake.model(MODEL, temperature=0, learn_from_refusals=False).invoke("Hi")
    with recording(path), pytest.raises(ProviderError, match="temperature"):
        offline_model().invoke("Hi")


@pytest.mark.parametrize("text", ["Hi", "Something else"])
def test_a_call_that_was_not_recorded_is_still_a_mismatch(tmp_path, text):
    path = tmp_path / "fixture.json"
    with FakeProvider(refusing("temperature")) as fake, recording(path, "record"):
        fake.model(MODEL, temperature=0).invoke("Hi")
    with recording(path):
        offline_model().invoke("Hi")
        with pytest.raises(FixtureMismatchError):
            offline_model().invoke(text)
