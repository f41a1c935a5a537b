"""Finds a provider by its prefix: built in, registered in code, or installed as an entry point."""

import difflib
import pkgutil
import re
from functools import cache
from typing import Any

from .adapter import Adapter
from .profile import Provider

ENTRY_POINT_GROUP = "toolcall.adapters"


@cache
def providers() -> dict[str, Provider]:
    """The built-in and registered providers, by name."""
    return {provider.name: provider for provider in load("toolcall.adapters.providers:PROVIDERS")}


def register_provider(provider: Provider) -> None:
    """Make `provider` answer to its name, in place of any that did."""
    providers()[provider.name] = provider


def get_provider(prefix: str) -> Provider:
    """The provider that `prefix` names. Raises `ValueError` if there is none."""
    known = {name: p for p in providers().values() for name in p.aliases} | providers()
    if prefix in known:
        return known[prefix]
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if prefix in installed.names:
        provider = installed[prefix].load()
        if not isinstance(provider, Provider):
            raise TypeError(f"The entry point {installed[prefix].value!r} must be a toolcall.wire.Provider.")
        return provider
    names = [*providers(), *sorted(installed.names)]
    hint = "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(prefix.lower(), names, 1))
    raise ValueError(
        f"Unknown provider {prefix!r}.{hint} Use one of: {', '.join(names)}. "
        'For another OpenAI-compatible host, use "openai-chat:MODEL" with base_url=.'
    )


def split_model_string(model: str) -> tuple[Provider, str]:
    """The provider and the model's own name in `"prefix:name"`, or in a well-known bare name."""
    prefix, colon, name = model.strip().partition(":")
    is_prefix = any(prefix in (provider.name, *provider.aliases) for provider in providers().values())
    if not is_prefix and (not colon or prefix == "ft"):  # Otherwise the prefix may be an installed provider's.
        for provider in providers().values():
            if provider.bare_names and re.match(provider.bare_names, model):
                return provider, model
    if not colon or not name:
        example = f"{prefix}:MODEL" if is_prefix else f"openai:{prefix or 'MODEL'}"
        raise ValueError(
            f'Write the model as "provider:name", such as "{example}". Providers: {", ".join(providers())}.'
        )
    return get_provider(prefix), name


def get_adapter(prefix: str) -> Adapter:
    """A provider's request builder and reply parsers, for use with your own client. It needs no key and does no I/O."""
    return adapter_for(get_provider(prefix))


def adapter_for(provider: Provider) -> Adapter:
    """An adapter that speaks for `provider`."""
    adapter: Adapter = load(provider.adapter)(provider)
    return adapter


def load(reference: Any) -> Any:
    """The object that `"module:name"` refers to, or `reference` itself."""
    return pkgutil.resolve_name(reference) if isinstance(reference, str) else reference
