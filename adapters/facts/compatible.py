"""What the hosts that imitate OpenAI's Chat Completions have in common."""

from collections.abc import Sequence

from toolcall.wire import Provider
from toolcall.wire.families import ModelFacts

from .common import Facts
from .openai import CHAT_ADAPTER, GPT_OSS


def compatible_host(
    name: str,
    base_url: str | None,
    *,
    sdk_path: str = "",
    facts: Facts | None = None,
    models: Sequence[ModelFacts] = (),
    needs_key: bool = True,
    vendor: str | None = None,
    aliases: Sequence[str] = (),
    bare_names: str | None = None,
) -> Provider:
    """Return a provider whose variables are `NAME_API_KEY` and `NAME_BASE_URL`. The arguments are `Provider`'s."""
    return Provider(
        name,
        CHAT_ADAPTER,
        base_url=base_url,
        base_url_env=f"{name.upper()}_BASE_URL",
        sdk_path=sdk_path,
        key_env=(f"{name.upper()}_API_KEY",),
        needs_key=needs_key,
        facts=facts or {},
        models=(GPT_OSS, *models),
        vendor=vendor,
        aliases=aliases,
        bare_names=bare_names,
    )
