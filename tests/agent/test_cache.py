"""The cache of model replies."""

from toolcall.agent import (
    InMemoryCache,
    create_agent,
)
from toolcall.testing import FakeProvider

from .driving import add, calls, every_way, run, texts


@every_way
def test_the_cache_answers_only_an_identical_request(way):
    cache = InMemoryCache()
    with FakeProvider([calls("add", a=1, b=2), "3", *"abcd"]) as fake:

        def ask(text="Hi", tools=(add,), prompt=None, **settings):
            agent = create_agent(fake.model("anthropic", **settings), tools, system_prompt=prompt, cache=cache)
            return texts(run(agent, way, text))[-1]

        assert ask() == "3"
        assert ask() == "3"
        assert ask("Ho") == "a"
        assert ask(tools=()) == "b"
        assert ask(prompt="P") == "c"
        assert ask(max_tokens=50) == "d"
