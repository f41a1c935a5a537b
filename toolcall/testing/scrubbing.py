"""Keeps secrets out of fixtures and out of the diffs that mismatches print."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from ..wire import Request, Transport
from ..wire.registry import providers

SCRUBBED = "<scrubbed>"
Pattern = re.Pattern[str]
Patterns = str | Pattern | Iterable[str | Pattern]

_SHORTEST = 8
_PARAMETER = r"(?i)(?:[?&;]|\\u0026|%%3F|%%26)(?:%s)(?:=|%%3D)(?P<secret>(?:[\w%%+/=~-]|\\/|\.(?=\w)){%d,})"
_HEADER = r"""(?i)\b(?:%s)[\\"']* ?[:=][\\"'\[ ]*%s"""  # As HTTP, JSON or a Python dict has it.
_COOKIE = r"""[\w.-]+=[^\s\\"',;]*"""
_SIGNING = r"(?:x-amz-|x-goog-)?(?:signature|credential|security-token)|sig|awsaccesskeyid|googleaccessid|key-pair-id"
_ALWAYS = [
    re.compile(_PARAMETER % (_SIGNING, 1)),
    re.compile(_PARAMETER % (r"(?:access_|auth_)?token|(?:api[_-]?)?key|hmac|jwt", 16)),
    re.compile(r"://[^\s/:@\"]+:(?P<secret>[^\s/@\"<]+)@"),
    re.compile(r"\b(?:Bearer |(?i:bearer) (?=\S*\d))(?P<secret>[\w.~+/-]{15,}[\w=]+)"),
    # Only with a scheme, as a payment has an "authorization" too.
    re.compile(_HEADER % ("authorization", r"(?:basic|bearer|token) (?P<secret>[\w.~+/-]{7,}[\w=]+)")),
    re.compile(_HEADER % (r"api[_-]?key|x-auth-token|x-amz-security-token", r"(?P<secret>[\w.~+/-]{15,}[\w=]+)")),
    re.compile(_HEADER % ("cookie", f"(?P<secret>{_COOKIE}(?:; ?{_COOKIE})*)")),
    re.compile(r"(?<![\w+/-])(?:sk-(?=[\w-]*[\d*])[\w*-]{20,}|AIza[\w-]{35}(?![\w+/-]))"),
]
_CREDENTIAL = re.compile(r"(?i)auth|key$|token$|secret|cookie|password|session|signature")
_NOT_SETTINGS = ("messages", "input", "contents", "properties", "prompt_cache_key")
# Where wires put text that arrives in pieces, and the fields that say which block a piece belongs to.
_PIECES = {"text", "content", "delta", "arguments", "partial_json", "input", "stringValue", "tool_plan", "refusal"}
_PIECES |= {"thinking", "reasoning", "reasoning_content", "summary"}
_BLOCKS = ("index", "output_index", "content_index", "item_id", "contentBlockIndex", "jsonPath")
_ARGUMENTS = ("input", "args", "arguments", "numberValue")
_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"?|(-?\d[\d.eE+-]*)')


class Scrubber:
    """Replaces the credentials that it has been shown, signed URLs' signatures, and the user's own `scrub` list."""

    def __init__(self, scrub: Patterns) -> None:
        self._secrets: set[str] = set()
        self._patterns = list(_ALWAYS)
        for item in listed(scrub):
            if not isinstance(item, str):
                self._patterns.append(re.compile(item))
            elif re.search(r"\\[dwsDWS]|\][+*{]|\.[*+]\??$", item):  # Taken as text, it would let the secret through.
                raise ValueError("A string in scrub= is exact text, but one looks like a pattern. Use re.compile(...).")
            elif item:
                self._secrets.add(item)

    def learn(self, request: Request, transport: Transport) -> None:
        """Note every credential that could be echoed in this exchange."""
        settings = {
            "body": request.body,
            "headers": dict(request.headers),
            "options": transport.client_options,
            "query": dict(parse_qsl(urlsplit(transport.base_url or "").query)),
        }
        found = [*transport.secrets(), *_credentials(settings)]
        found += (os.environ.get(name, "").strip() for provider in providers().values() for name in provider.key_env)
        self._secrets.update([secret for secret in found if len(secret) >= _SHORTEST])

    def value(self, value: Any) -> Any:
        """A copy of a JSON value, scrubbed."""
        patterns = [*self._literals(), *self._patterns]
        return map_text(_zeroed(value, patterns), lambda text: _scrubbed([text], patterns)[0])

    def events(self, events: list[Any]) -> list[Any]:
        """A copy of a stream, scrubbed even where a secret is split over several events."""
        events, literals = map_text(events, str), self._literals()
        for by_block in (True, False):  # Calls can interleave, and some hosts number only a call's first piece.
            channels = defaultdict(list)
            for path, holder in _texts(events, (), by_block):
                channels[path].append(holder)
            for (*_, key), holders in channels.items():
                patterns = [*literals, *self._patterns] if key in _PIECES else literals
                for holder, text in zip(holders, _scrubbed([h[key] for h in holders], patterns), strict=True):
                    holder[key] = text
        return list(self.value(events))

    def _literals(self) -> list[Pattern]:
        forms = set()
        for secret in self._secrets.copy():
            escaped = json.dumps(secret)[1:-1]  # As it is inside a call's argument text.
            forms |= {secret, escaped, escaped.replace("/", r"\/"), json.dumps(secret, ensure_ascii=False)[1:-1]}
            forms.add(quote(secret, safe="", errors="replace"))
        return [re.compile(re.escape(form)) for form in forms]


def listed(patterns: Patterns) -> list[str | Pattern]:
    """One pattern or several, as a list."""
    return [patterns] if isinstance(patterns, str | re.Pattern) else list(patterns)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value with every string changed, keys included."""
    if isinstance(value, dict):
        return {change(key): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _credentials(value: Any, name: str = "", in_headers: bool = False) -> Iterator[str]:
    """The secrets among settings, such as `extra_headers` or the token of a tool that the provider runs."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            if key not in _NOT_SETTINGS:
                yield from _credentials(item, str(key), name.endswith("headers"))
    elif isinstance(value, list):
        for item in value:
            yield from _credentials(item)
    elif isinstance(value, str) and _CREDENTIAL.search(name):
        for word in re.split(r"[\s;]+", value):
            yield from (word, word.partition("=")[2])
    elif isinstance(value, str) and in_headers and re.fullmatch(r"[\w.+=~-]{16,}", value):
        yield value


def _texts(value: Any, path: tuple[Any, ...], by_block: bool) -> Iterator[tuple[tuple[Any, ...], dict[str, Any]]]:
    """Each object that holds a string, with the path that the other pieces of that string share."""
    if isinstance(value, list):
        for item in value:
            yield from _texts(item, path, by_block)
    elif isinstance(value, dict):
        block = repr([value.get(key) for key in _BLOCKS]) if by_block else ""
        for key, item in value.items():
            if isinstance(item, str):
                yield (*path, block, key), value
            else:
                yield from _texts(item, (*path, block, key), by_block)


def _zeroed(value: Any, patterns: list[Pattern], in_arguments: bool = False) -> Any:
    """A copy with 0 for each secret number in a call's parsed arguments. The wire's own numbers must stay."""
    if isinstance(value, dict):
        return {key: _zeroed(item, patterns, in_arguments or key in _ARGUMENTS) for key, item in value.items()}
    if isinstance(value, list):
        return [_zeroed(item, patterns, in_arguments) for item in value]
    is_secret = in_arguments and type(value) in (int, float) and any(p.search(str(value)) for p in patterns)
    return 0 if is_secret else value


def _scrubbed(pieces: list[str], patterns: list[Pattern]) -> list[str]:
    """`pieces` with each secret in their joined text replaced, in the piece where it starts."""
    text = "".join(pieces)
    spans = [m.span("secret" if "secret" in p.groupindex else 0) for p in patterns for m in p.finditer(text)]
    if not spans:
        return pieces
    hidden = {position for start, end in spans for position in range(start, end)}
    kept = [c if n not in hidden else "" if n - 1 in hidden else SCRUBBED for n, c in enumerate(text)]
    for token in _STRING_OR_NUMBER.finditer(text) if _JSON_OBJECT.match(text) else ():
        if token[1] and not hidden.isdisjoint(range(*token.span())):  # It has to stay a number for the text to parse.
            kept[token.start() : token.end()] = ["0", *[""] * (len(token[1]) - 1)]
    scrubbed, start = [], 0
    for piece in pieces:
        scrubbed.append("".join(kept[start : start + len(piece)]))
        start += len(piece)
    return scrubbed
