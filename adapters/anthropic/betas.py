"""The `anthropic-beta` header, to which the caller, the caller's client and the request may each add."""

from collections.abc import Iterable, Mapping

HEADER = "anthropic-beta"


def betas_in(headers: Mapping[str, object]) -> list[str]:
    """Return the betas that `headers` ask for."""
    values = [value for name, value in headers.items() if name.lower() == HEADER and isinstance(value, str)]
    return [beta.strip() for value in values for beta in value.split(",") if beta.strip()]


def with_betas(headers: Mapping[str, str], betas: Iterable[str]) -> dict[str, str]:
    """Return `headers` with one header that lists its own betas and then `betas`, each once."""
    others = {name: value for name, value in headers.items() if name.lower() != HEADER}
    listed = dict.fromkeys([*betas_in(headers), *betas])
    return {**others, HEADER: ",".join(listed)}
