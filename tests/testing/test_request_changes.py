"""A mismatch says when it is toolcall that has changed a request."""

import pytest

from toolcall import init_chat_model
from toolcall.testing import FixtureMismatchError, recording
from toolcall.testing.fixture import Exchange, Fixture, save
from toolcall.wire.registry import adapter_for, split_model_string

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")

BLAME = "toolcall has changed this part of the request"


def mismatch(tmp_path, name, old_fields, **settings):
    """Return the mismatch with a written fixture, whose request is a plain one with `old_fields` added."""
    provider, model_name = split_model_string(name)
    adapter = adapter_for(provider)
    request = adapter.build_request(model_name, "Hi") | old_fields
    exchange = Exchange(provider=provider.name, wire=adapter.wire, model=model_name, request=request, status=400)
    path = tmp_path / "old.json"
    save(path, Fixture(exchanges=[exchange]))
    with pytest.raises(FixtureMismatchError) as caught, recording(path, "replay"):
        init_chat_model(name, **settings).invoke("Hi")
    return str(caught.value)


def test_a_cache_mark_of_false(tmp_path):
    message = mismatch(tmp_path, "anthropic:claude-sonnet-5-5", {"cache_control": False}, prompt_cache=False)
    assert f"{BLAME} since the recording was made (request.cache_control): prompt_cache=False" in message


def test_a_users_own_change_to_the_same_part_is_not_blamed_on_toolcall(tmp_path):
    message = mismatch(tmp_path, "anthropic:claude-sonnet-5-5", {"cache_control": {"type": "ephemeral", "ttl": "5m"}})
    assert BLAME not in message
