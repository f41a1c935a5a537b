"""LangChain's keywords for a model, and what is said of a keyword or a config key that has no effect."""

import pytest
from pydantic import SecretStr

from toolcall import ChatAnthropic, ChatOpenAI, init_chat_model
from toolcall.testing import FakeProvider, ScriptedModel


def sent(**settings):
    with FakeProvider(["Hello"]) as fake:
        model = ChatOpenAI(model_name="gpt-4.1", openai_api_key=SecretStr("k"), openai_api_base=fake.url, **settings)
        assert model.invoke("Hi").text == "Hello"
        return fake.requests[0]


def test_the_usual_keywords_reach_the_request():
    request = sent(
        streaming=True,
        stream_usage=True,
        max_completion_tokens=50,
        default_headers={"X-Team": "a"},
        model_kwargs={"top_p": 0.5, "user": "amy"},
    )
    assert request.body.items() >= {"model": "gpt-4.1", "max_output_tokens": 50, "top_p": 0.5, "user": "amy"}.items()
    assert request.headers["x-team"] == "a"
    assert request.headers["authorization"] == "Bearer k"


@pytest.mark.parametrize("settings", [{"frequency_penalty": 0.5}, {"model_kwargs": {"frequency_penalty": 0.5}}])
def test_a_field_that_only_chat_completions_has_is_sent_there(settings):
    body = sent(**settings).body
    assert body["frequency_penalty"] == 0.5
    assert "messages" in body


@pytest.mark.parametrize("settings", [{"model_name": "b"}, {"max_tokens": 1, "max_completion_tokens": 2}])
def test_a_setting_in_two_spellings_is_refused(settings):
    with pytest.raises(TypeError, match="Pass"):
        ChatOpenAI("a", **settings)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: init_chat_model("openai:m").bind(api_key="SECRET"),
        lambda: init_chat_model("openai:m").bind(base_url="SECRET", aaa=1),
        lambda: init_chat_model("openai:m", azure_ad_token="SECRET"),
        lambda: ChatOpenAI("m", model_kwargs={"aws_secret_access_key": "SECRET"}),
        lambda: ChatAnthropic("m", openai_api_key="SECRET"),
    ],
)
def test_no_error_advises_putting_a_credential_in_the_body(mistake):
    with pytest.raises(TypeError, match="Set the connection") as raised:
        mistake()
    assert "extra_body" not in str(raised.value)
    assert "SECRET" not in str(raised.value)


def test_a_model_warns_of_callbacks():
    with pytest.warns(UserWarning, match="callbacks"):
        ScriptedModel(["Hello"]).invoke("Hi", {"callbacks": [object()]})


def test_a_field_does_not_overrule_the_choice_of_the_responses_api():
    with pytest.raises(TypeError, match="The Responses API has no frequency_penalty"):
        ChatOpenAI("m", use_responses_api=True, frequency_penalty=0.5)
