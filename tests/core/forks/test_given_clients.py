import httpx2
import openai
import pytest

from toolcall import init_chat_model
from toolcall.testing import FakeProvider

from .support import FORKS, in_child

pytestmark = FORKS


@pytest.fixture
def fake():
    with FakeProvider(lambda request: "Hi there.") as provider:
        yield provider


@pytest.fixture
def client(fake):
    with openai.OpenAI(base_url=fake.url, api_key="test") as client:
        yield client


def refusal(work):
    def attempt():
        with pytest.raises(RuntimeError) as caught:
            work()
        return str(caught.value)

    return in_child(attempt)


def test_a_client_that_was_not_used_before_the_fork_works(client):
    model = init_chat_model("openai-chat:m", client=client)
    assert in_child(lambda: [model.invoke("Hi").text for _ in range(2)]) == ["Hi there."] * 2


def test_a_used_client_is_refused_even_in_a_copy_or_a_new_model(client):
    model = init_chat_model("openai-chat:m", client=client)
    model.invoke("Hi")
    other = init_chat_model("openai-chat:m", client=client.with_options(timeout=5))
    assert "used before the process forked" in refusal(lambda: model.invoke("Hi"))
    assert "used before the process forked" in refusal(lambda: other.invoke("Hi"))
    assert model.invoke("Hi").text == "Hi there."


def test_so_is_a_used_http_client_in_the_options(fake):
    with httpx2.Client() as http:
        options = {"http_client": http}
        model = init_chat_model("openai-chat:m", base_url=fake.url, api_key="test", client_options=options)
        model.invoke("Hi")
        assert "used before the process forked" in refusal(lambda: model.invoke("Hi"))


def test_a_child_cannot_read_its_parents_stream(fake):
    stream = init_chat_model("openai-chat:m", base_url=fake.url, api_key="test").stream("Hi")
    first = next(stream)
    assert "Only the parent" in refusal(lambda: list(stream))
    assert first.text + "".join(chunk.text for chunk in stream) == "Hi there."
