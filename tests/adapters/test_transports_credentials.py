"""Keys, and users' own SDK clients."""

import logging
import re
import sys
import traceback
from contextlib import closing, suppress

import httpx2
import pytest
from pydantic import SecretStr

from tests.adapters.test_transports import ODD_HISTORY, STREAMED, TEXT, WHOLE, ask, assert_clean, failure, pay
from toolcall import ProviderError, init_chat_model
from toolcall._internal.json import encode
from toolcall.testing import PROVIDERS, FakeProvider, HttpError, StreamError

KEY = "sk-secret-0123456789"
VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "openai-chat": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "mistral": "MISTRAL_API_KEY",
    "cohere": "CO_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "groq": "GROQ_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
}


def in_process(seen):
    """Options that answer every request here, so that no socket is opened whatever the URL."""
    answer = httpx2.MockTransport(lambda request: seen.append(request) or httpx2.Response(400, json={}))
    return {"http_client": httpx2.Client(transport=answer)}


@pytest.mark.parametrize(("provider", "variable"), [*VARIABLES.items(), ("anthropic", "ANTHROPIC_AUTH_TOKEN")])
def test_the_key_is_read_at_the_first_call(provider, variable, monkeypatch):
    with FakeProvider([TEXT]) as fake:
        model = fake.model(provider, api_key=None, extra_headers={"X-Trace": "t1"})
        with pytest.raises(ProviderError, match=variable) as caught:
            model.invoke("Go.")
        monkeypatch.setenv(variable, KEY + "\r\n")
        model.invoke("Go.")
    (request,) = fake.requests
    assert caught.value.kind == "authentication"
    assert request.headers["x-trace"] == "t1"
    assert {KEY, f"Bearer {KEY}"} & set(request.headers.values())


def test_bedrock_signs_or_sends_its_key():
    with FakeProvider([TEXT] * 2) as fake:
        fake.model("bedrock", api_key=None, extra_headers={"X-Trace": "t1"}).invoke("Go.")
        fake.model("bedrock", api_key=KEY).invoke("Go.")
    signed, bearer = (request.headers for request in fake.requests)
    assert signed["authorization"].startswith("AWS4-HMAC-SHA256")
    assert signed["x-trace"] == "t1"
    assert bearer["authorization"] == f"Bearer {KEY}"


def test_bedrock_signs_the_whole_body_even_with_a_field_that_boto3_does_not_know():
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    options = {"aws_access_key_id": "id", "aws_secret_access_key": KEY, "region_name": "eu-west-1"}
    with FakeProvider([TEXT]) as fake, suppress(ProviderError):  # The fake may refuse the field.
        fake.model("bedrock", api_key=None, client_options=options).invoke("Gö.", extra_body={"brandNew": 1})
    (sent,) = fake.requests
    assert sent.body["messages"][0]["content"] == [{"text": "Gö."}]
    assert sent.body["brandNew"] == 1
    names, signature = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", sent.headers["authorization"]).groups()
    headers = {name: sent.headers[name] for name in names.split(";")}
    request = AWSRequest("POST", f"http://{headers['host']}{sent.path}", headers, encode(sent.body))
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials("id", KEY), "bedrock", "eu-west-1")
    assert signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request) == signature


def test_bedrock_keeps_what_a_hook_on_the_users_client_adds():
    import boto3

    guardrail = {"guardrailIdentifier": "g1", "guardrailVersion": "1"}
    keys = {"aws_access_key_id": "id", "aws_secret_access_key": KEY, "region_name": "eu-west-1"}
    with FakeProvider([TEXT]) as fake, closing(boto3.client("bedrock-runtime", endpoint_url=fake.url, **keys)) as own:
        own.meta.events.register("provide-client-params", lambda params, **_: params.update(guardrailConfig=guardrail))
        assert init_chat_model("bedrock:amazon.nova-pro-v1:0", client=own).invoke("Go.").text == TEXT
    assert fake.requests[0].body["guardrailConfig"] == guardrail


@pytest.mark.parametrize("way", ["invoke", "astream"])
async def test_vertex(way, monkeypatch):
    from google.oauth2.credentials import Credentials

    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    with FakeProvider([TEXT] * 2) as fake:
        assert "GOOGLE_CLOUD_PROJECT" in str(await failure(fake.model("vertex", api_key=None), way))
        options = {"credentials": Credentials("dummy-token"), "project": "p", "location": "europe-west4"}
        assert (await ask(fake.model("vertex", api_key=None, client_options=options), way)).text == TEXT
        assert (await ask(fake.model("vertex", api_key="express"), way)).text == TEXT
    project, express = fake.requests
    assert "/projects/p/locations/europe-west4/publishers/google/models/" in project.path
    assert project.headers["authorization"] == "Bearer dummy-token"
    assert express.headers["x-goog-api-key"] == "express"
    assert KEY not in str([project.headers, express.headers])


@pytest.mark.parametrize(
    ("provider", "module"),
    [
        ("anthropic", "anthropic"),
        ("mistral", "mistralai.client"),
        ("cohere", "cohere"),
        ("gemini", "google"),
        ("bedrock", "boto3"),
    ],
)
def test_a_missing_sdk_names_its_extra(provider, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with FakeProvider() as fake, pytest.raises(ImportError, match=rf"pip install '\.\[{provider}\]'"):
        fake.model(provider).invoke("Go.")


def assert_secret(error, *others):
    shown = [*traceback.format_exception(error), repr(error), repr(error.__cause__), *map(repr, others)]
    assert "[redacted]" in str(error)
    assert KEY not in "".join(shown)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("way", ["invoke", "astream"])
async def test_a_key_that_a_host_echoes_is_never_shown(provider, way, caplog):
    caplog.set_level(logging.INFO)
    with FakeProvider([HttpError(401, f"Wrong key {KEY}."), StreamError(message=f"Wrong key {KEY}.")]) as fake:
        model = fake.model(provider, api_key=SecretStr(KEY), max_retries=0)
        for _ in range(2):
            assert_secret(await failure(model, way), model, vars(model), caplog.text)


async def test_a_key_that_cannot_be_a_header_is_not_shown():
    with FakeProvider() as fake:
        error = await failure(fake.model("openai", api_key=f"{KEY}\nmore"), "invoke")
    assert error.kind == "authentication"
    assert KEY not in str(error)
    assert error.__cause__ is None


@pytest.fixture
def ambient(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "ambient-value")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient-value\nauthorization: Bearer ambient-value")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: ambient-value\nx-api-key: ambient-value")


@pytest.mark.parametrize("way", WHOLE)
@pytest.mark.parametrize(
    ("provider", "key"),
    [("groq", KEY), ("azure", KEY), ("ollama", None), ("openai-chat", KEY), ("openai", KEY), ("anthropic", KEY)],
)
async def test_a_vendors_variables_do_not_reach_another_host(provider, key, way, ambient):
    with FakeProvider([TEXT]) as fake:
        await ask(fake.model(provider, api_key=key), way)
    assert "ambient" not in str(fake.requests[0].headers)
    assert (key or "none") in str(fake.requests[0].headers)


@pytest.mark.parametrize(
    ("prefix", "url", "variable", "sent"),
    [
        ("openai", None, None, True),
        ("openai", "https://eu.api.openai.com/v1", None, True),
        ("openai", None, "https://gateway.invalid/v1", True),
        ("openai-chat", "https://gateway.invalid/v1", None, False),
        ("openai-chat", "https://api.openai.com.invalid/v1", None, False),
        ("openai-chat", None, "https://api.groq.com/openai/v1", False),
        ("anthropic", "https://gateway.invalid", None, False),
    ],
)
def test_a_key_from_the_environment_goes_only_where_it_was_meant_to(prefix, url, variable, sent, ambient, monkeypatch):
    seen = []
    monkeypatch.setenv("OPENAI_BASE_URL", variable or "")
    with pytest.raises(ProviderError, match="HTTP 400" if sent else "is not sent to.*api_key="):
        init_chat_model(f"{prefix}:m", base_url=url, client_options=in_process(seen)).invoke("Go.")
    assert [request.headers["openai-organization"] for request in seen] == (["ambient-value"] if sent else [])


def own_client(kind, url):
    import anthropic
    import boto3
    import cohere
    import openai
    from google import genai
    from mistralai.client import Mistral

    vertex = {"region": "global", "project_id": "p", "access_token": KEY, "base_url": url}
    azure = {"api_key": KEY, "azure_endpoint": url, "api_version": "2024-10-21"}
    aws = {"aws_access_key_id": KEY, "aws_secret_access_key": "dummy", "endpoint_url": url}
    return {
        "openai/sync": lambda: openai.OpenAI(api_key=KEY, base_url=url),
        "openai/async": lambda: openai.AsyncOpenAI(api_key=KEY, base_url=url),
        "azure/sync": lambda: openai.AzureOpenAI(**azure),
        "azure/async": lambda: openai.AsyncAzureOpenAI(**azure),
        "anthropic/sync": lambda: anthropic.Anthropic(auth_token=KEY, base_url=url),
        "anthropic/vertex": lambda: anthropic.AnthropicVertex(**vertex),
        "anthropic/async-vertex": lambda: anthropic.AsyncAnthropicVertex(**vertex),
        "mistral/both": lambda: Mistral(api_key=KEY, server_url=url),
        "cohere/sync": lambda: cohere.ClientV2(api_key=KEY, base_url=url),
        "cohere/async": lambda: cohere.AsyncClientV2(api_key=KEY, base_url=url),
        "gemini/both": lambda: genai.Client(api_key=KEY, http_options={"base_url": url}),
        "bedrock/sync": lambda: boto3.client("bedrock-runtime", **aws),
    }[kind]()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("ways", [(WHOLE[0], STREAMED[0]), (WHOLE[1], STREAMED[1])], ids=["sync", "async"])
@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("openai/sync", "/responses"),
        ("openai/async", "/responses"),
        ("azure/sync", "/openai/deployments/test-model/chat/completions?api-version="),
        ("azure/async", "/openai/deployments/test-model/chat/completions?api-version="),
        ("anthropic/sync", "/v1/messages"),
        ("anthropic/vertex", "/projects/p/locations/global/publishers/anthropic/models/"),
        ("anthropic/async-vertex", "/projects/p/locations/global/publishers/anthropic/models/"),
        ("mistral/both", "/v1/chat/completions"),
        ("cohere/sync", "/v2/chat"),
        ("cohere/async", "/v2/chat"),
        ("gemini/both", "/models/"),
        ("bedrock/sync", "/converse"),
    ],
)
async def test_a_users_own_client_serves_sync_and_async_callers(kind, path, ways):
    with FakeProvider([TEXT, TEXT, HttpError(401, f"Wrong key {KEY}.")]) as fake:
        client = own_client(kind, fake.url)
        model = fake.model(kind.partition("/")[0], client=client, api_key=None, base_url=None).bind_tools([pay])
        assert (await ask(model, ways[0], ODD_HISTORY)).text == TEXT
        await model.aclose()  # The client is the user's, so it stays open.
        assert (await ask(model, ways[1])).text == TEXT
        assert_secret(await failure(model, ways[0]))
    assert_clean(fake.requests[0].body)
    assert all(path in request.path and KEY in str(request.headers) for request in fake.requests)


def test_what_an_sdk_cannot_carry_points_to_what_can():
    import anthropic

    with FakeProvider() as fake:
        with pytest.raises(ValueError, match="openai-chat:"):
            fake.model("mistral", extra_body={"new_field": 1}).invoke("Go.")
        client = anthropic.AnthropicBedrock(api_key=KEY, aws_region="us-east-1", base_url=fake.url)
        with pytest.raises(ValueError, match="bedrock:"):
            next(fake.model("anthropic", client=client).stream("Go."))
    assert fake.requests == []
