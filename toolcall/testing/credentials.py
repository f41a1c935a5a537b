"""Recognizes credentials: by their shape in any text, and by where they stand in a model's settings."""

import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import parse_qsl, urlsplit

from ..wire import Request, Transport
from ..wire.registry import providers


def _url_parameter(names: str, shortest: int) -> re.Pattern[str]:
    """Return a pattern for a parameter's value, in a URL that may be percent-encoded or escaped for JSON."""
    separator = r"[?&;]|\\u0026|%3F|%26"
    character = r"[\w%+/=~-]|\\/|\.(?=\w)"
    return re.compile(rf"(?i)(?:{separator})(?:{names})(?:=|%3D)(?P<secret>(?:{character}){{{shortest},}})")


def _header(names: str, value: str) -> re.Pattern[str]:
    """Return a pattern for a header as HTTP, JSON or a Python dict has it."""
    between = r"""[\\"']* ?[:=][\\"'\[ ]*"""
    return re.compile(rf"(?i)\b(?:{names}){between}{value}")


_SIGNING_PARAMETERS = (
    r"(?:x-amz-|x-goog-)?(?:signature|credential|security-token)|sig|awsaccesskeyid|googleaccessid|key-pair-id"
)
_COOKIE = r"""[\w.-]+=[^\s\\"',;]*"""

_URL_SIGNATURE = _url_parameter(_SIGNING_PARAMETERS, shortest=1)
_URL_TOKEN = _url_parameter(r"(?:access_|auth_)?token|(?:api[_-]?)?key|hmac|jwt", shortest=16)
_URL_PASSWORD = re.compile(r"://[^\s/:@\"]+:(?P<secret>[^\s/@\"<]+)@")
_BEARER_TOKEN = re.compile(r"\b(?:Bearer |(?i:bearer) (?=\S*\d))(?P<secret>[\w.~+/-]{15,}[\w=]+)")
# Only with a scheme, as a payment has an "authorization" too.
_AUTHORIZATION_HEADER = _header("authorization", r"(?:basic|bearer|token) (?P<secret>[\w.~+/-]{7,}[\w=]+)")
_KEY_HEADER = _header(r"api[_-]?key|x-auth-token|x-amz-security-token", r"(?P<secret>[\w.~+/-]{15,}[\w=]+)")
_COOKIE_HEADER = _header("cookie", f"(?P<secret>{_COOKIE}(?:; ?{_COOKIE})*)")
_VENDOR_KEY = re.compile(r"(?<![\w+/-])(?:sk-(?=[\w-]*[\d*])[\w*-]{20,}|AIza[\w-]{35}(?![\w+/-]))")

# The secret is the group named "secret", or else the whole match.
CREDENTIAL_PATTERNS = (
    _URL_SIGNATURE,
    _URL_TOKEN,
    _URL_PASSWORD,
    _BEARER_TOKEN,
    _AUTHORIZATION_HEADER,
    _KEY_HEADER,
    _COOKIE_HEADER,
    _VENDOR_KEY,
)

_SHORTEST_CREDENTIAL = 8
_CREDENTIAL_NAME = re.compile(r"(?i)auth|key$|token$|secret|cookie|password|session|signature")
_OPAQUE_HEADER_VALUE = re.compile(r"[\w.+=~-]{16,}")
_NOT_SETTINGS = ("messages", "input", "contents", "properties", "prompt_cache_key")


def known_credentials(request: Request, transport: Transport) -> list[str]:
    """Return every credential that could be echoed in an exchange: the model's own, and every provider's key."""
    query = urlsplit(transport.base_url or "").query
    settings = {
        "body": request.body,
        "headers": dict(request.headers),
        "options": transport.client_options,
        "query": dict(parse_qsl(query)),
    }
    found = [*transport.secrets(), *_in_settings(settings), *_in_environment()]
    return [secret for secret in found if len(secret) >= _SHORTEST_CREDENTIAL]


def _in_environment() -> Iterator[str]:
    for provider in providers().values():
        for variable in provider.key_env:
            yield os.environ.get(variable, "").strip()


def _in_settings(value: object, name: str = "", is_header: bool = False) -> Iterator[str]:
    """Yield the secrets among settings, such as `extra_headers` or the token of a tool that the provider runs."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            if key not in _NOT_SETTINGS:
                yield from _in_settings(item, str(key), is_header=name.endswith("headers"))
    elif isinstance(value, list):
        for item in value:
            yield from _in_settings(item)
    elif isinstance(value, str) and _CREDENTIAL_NAME.search(name):
        # One word may be echoed alone, as from "Basic abc" or "theme=dark; sid=abc".
        for word in re.split(r"[\s;]+", value):
            yield word
            yield word.partition("=")[2]
    elif isinstance(value, str) and is_header and _OPAQUE_HEADER_VALUE.fullmatch(value):
        yield value
