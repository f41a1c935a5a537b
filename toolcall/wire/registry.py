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
    """Return the built-in and registered providers, by name."""
    built_in = load("toolcall.adapters.facts:PROVIDERS")
    return {provider.name: provider for provider in built_in}


def register_provider(provider: Provider) -> None:
    """Register `provider` under its name, in place of any other of that name."""
    providers()[provider.name] = provider


def get_provider(prefix: str) -> Provider:
    """Return the provider that `prefix` names. Raises `ValueError` if there is none."""
    return registered(prefix) or _installed(prefix)


def split_model_string(model: str) -> tuple[Provider, str]:
    """Return the provider and the model's own name in `"prefix:name"`, or in a well-known bare name."""
    prefix, colon, name = model.strip().partition(":")
    is_registered = registered(prefix) is not None
    # OpenAI's fine-tuned models begin with "ft:". Any other unknown prefix may be an installed provider's.
    may_be_bare = not colon or prefix == "ft"
    if may_be_bare and not is_registered:
        for provider in providers().values():
            if provider.bare_names and re.match(provider.bare_names, model):
                return provider, model
    if name:
        return get_provider(prefix), name

    example = f"{prefix}:MODEL" if is_registered else f"openai:{prefix or 'MODEL'}"
    raise ValueError(f'Write the model as "provider:name", such as "{example}". Providers: {", ".join(providers())}.')


def get_adapter(prefix: str) -> Adapter:
    """Return a provider's request builder and reply parsers, for use with your own client.

    It needs no key and does no I/O.
    """
    return adapter_for(get_provider(prefix))


def adapter_for(provider: Provider) -> Adapter:
    """Return an adapter for `provider`."""
    adapter_class: type[Adapter] = load(provider.adapter)
    return adapter_class(provider)


def transport_for(provider: Provider, choice: str, *, has_key: bool, has_client: bool) -> Any:
    """Return the `Transport` class that a model's `transport=` setting stands for."""
    if choice == "sdk":
        return load(provider.transport)
    if choice != "http":
        raise ValueError(f'transport must be "sdk" or "http", not {choice!r}.')
    if has_client:
        raise ValueError('transport="http" uses no SDK client. Leave out client=, or leave out transport=.')
    return load("toolcall.adapters.transports.http:transport_for")(provider, has_key)


def load(reference: Any) -> Any:
    """Return the object that `"module:name"` refers to, or `reference` itself if it is not a string."""
    if isinstance(reference, str):
        return pkgutil.resolve_name(reference)
    return reference


def registered(prefix: str) -> Provider | None:
    """Find a provider by its name, or else by an alias. Of two with one alias, the later wins."""
    known = providers()
    if prefix in known:
        return known[prefix]
    for provider in reversed(known.values()):
        if prefix in provider.aliases:
            return provider
    return None


def _installed(prefix: str) -> Provider:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if prefix not in installed.names:
        raise _unknown_provider(prefix, [*providers(), *sorted(installed.names)])
    entry_point = installed[prefix]
    provider = entry_point.load()
    if not isinstance(provider, Provider):
        raise TypeError(f"The entry point {entry_point.value!r} must be a toolcall.wire.Provider.")
    return provider


def _unknown_provider(prefix: str, names: list[str]) -> ValueError:
    similar = difflib.get_close_matches(prefix.lower(), names, 1)
    hint = f" Did you mean {similar[0]!r}?" if similar else ""
    return ValueError(
        f"Unknown provider {prefix!r}.{hint} Use one of: {', '.join(names)}. "
        'For another OpenAI-compatible host, use "openai-chat:MODEL" with base_url=.'
    )
