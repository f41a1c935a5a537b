"""How each type of personal data is found and masked.

In the built-in patterns every repeat is bounded or possessive, so that a search takes linear time.
"""

import inspect
import ipaddress
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from .cards import find_cards

# The start and end of a value in a text.
Span = tuple[int, int]
Finder = Callable[[str], Iterable[Span]]

# Matches what any `PIIMiddleware` puts in the place of a value, apart from a partial mask.
REPLACEMENT = r"\[(?:REDACTED|MASKED)_\w{1,64}+\]|<\w{1,64}_(?:hash:[0-9a-f]{8}|token:(?:\w{8}-)?[0-9]{1,9})>"


@dataclass(frozen=True)
class Detector:
    """How one type of value is found and masked.

    Attributes:
        find: Returns where the values are in a text.
        mask: Returns what the `"mask"` strategy shows of a value.
        mask_pattern: Matches a mask, if `find` could mistake one for a new value.
        max_length: The most characters that it takes to recognize a value, or `None` if there is no bound.
        alphabet: The inside of a regex character class. Any other character ends a value, and the search for one.
        normalize: Returns the same text for two spellings of one value.
    """

    find: Finder
    mask: Callable[[str], str]
    mask_pattern: str | None = None
    max_length: int | None = None
    alphabet: str = r"\s\S"
    normalize: Callable[[str], str] = str.casefold


def _find_matches(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    for match in pattern.finditer(text):
        yield match.span()


def _without_separators(value: str) -> str:
    return re.sub(r"\W", "", value).casefold()


# Email addresses.

# Scripts that are written without spaces are left out, or the sentence around an address would be taken with it.
_LETTER = r"A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0300-\u04ff"
_LOCAL_CHARACTER = rf"{_LETTER}0-9._%+'\-"
_MAX_LOCAL_PART = 64
_REVERSED_LOCAL_PART = re.compile(rf"[{_LOCAL_CHARACTER}]*[{_LETTER}0-9_]")
_AT_DOMAIN = re.compile(rf"@(?:[{_LETTER}0-9\-]{{1,63}}+\.){{1,8}}(?:xn--[a-z0-9\-]{{1,59}}|[{_LETTER}]{{2,24}})")


def _find_emails(text: str) -> Iterator[Span]:
    # Reading backwards from each "@" avoids trying every word of the text as a local part.
    for domain in _AT_DOMAIN.finditer(text):
        at_sign = domain.start()
        before = text[max(at_sign - _MAX_LOCAL_PART, 0) : at_sign]
        local_part = _REVERSED_LOCAL_PART.match(before[::-1])
        if local_part:
            yield at_sign - len(local_part[0]), domain.end()


def _mask_email(address: str) -> str:
    local_part, _, _ = address.partition("@")
    _, _, top_level_domain = address.rpartition(".")
    return f"{local_part}@****.{top_level_domain}"


# Payment cards.


def _mask_card(number: str) -> str:
    last_digits = _without_separators(number)[-4:]
    return f"****-****-****-{last_digits}"


# IP addresses.

_IPV4 = re.compile(r"(?<![0-9])(?<![0-9]\.)(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\.?[0-9])")
_IPV6 = re.compile(
    r"(?<![0-9a-z])[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,8}(?:(?:\.[0-9]{1,3}){3})?(?![0-9a-z])",
    re.IGNORECASE,
)


def _find_ips(text: str) -> Iterator[Span]:
    yield from _find_ipv4(text)
    yield from _find_ipv6(text)


def _find_ipv4(text: str) -> Iterator[Span]:
    for match in _IPV4.finditer(text):
        octets = match[0].split(".")
        if all(int(octet) <= 255 for octet in octets):
            yield match.span()


def _find_ipv6(text: str) -> Iterator[Span]:
    for match in _IPV6.finditer(text):
        address = match[0]
        if _looks_like_code(address):
            continue

        # The match may include a colon before the address, and a colon or a port after it.
        start = match.start()
        if address.startswith(":") and not address.startswith("::"):
            address = address[1:]
            start += 1
        without_port, _, _ = address.rpartition(":")

        if _is_ipv6(address):
            yield start, start + len(address)
        elif _is_ipv6(without_port):
            yield start, start + len(without_port)


def _looks_like_code(address: str) -> bool:
    """Return whether `address` is more likely a slice or a C++ name, such as `1::2` or `a::b`."""
    if address == "::1":
        return False
    has_digit = re.search("[0-9]", address)
    has_long_group = re.search("[^:]{3}", address)
    return not (has_digit and has_long_group)


def _is_ipv6(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return True


def _mask_ip(address: str) -> str:
    return re.sub(r"\w+(?=[.:])", "*", address)


# MAC addresses.

_MAC_IN_PAIRS = r"[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,7}"
_MAC_IN_FOURS = r"[0-9a-f]{4}(?:\.[0-9a-f]{4}){2}"
_MAC = re.compile(rf"(?<![0-9a-z])(?:{_MAC_IN_PAIRS}|{_MAC_IN_FOURS})(?![0-9a-z])", re.IGNORECASE)


def _mask_mac_address(address: str) -> str:
    return f"**:**:**:**:**:{address[-2:]}"


# URLs.

_SCHEME = r"(?:https?|ftps?|wss?)://"
_COMMON_TOP_LEVEL_DOMAIN = "(?:com|org|net|edu|gov|info|io|co|ai|app|dev|me|ly|eu|us|uk|de|fr|jp|cn|in|ru|br|ca|au)"
_HOST_BEFORE_PATH = rf"(?:[a-z0-9-]{{1,63}}+\.){{1,4}}{_COMMON_TOP_LEVEL_DOMAIN}(?::[0-9]{{1,5}})?(?=/)"
_START_WITHOUT_SCHEME = rf"(?<![a-z0-9@./-])(?:www\.|{_HOST_BEFORE_PATH})"
_URL_CHARACTER = r"[^\s<>\"`\\\u3000-\u303f\uff00-\uff0f]"
_URL = re.compile(rf"(?:{_SCHEME}|{_START_WITHOUT_SCHEME})(?:{REPLACEMENT}|{_URL_CHARACTER})++", re.IGNORECASE)
_TRAILING_PUNCTUATION = ".,;:!?'*)]}"


def _find_urls(text: str) -> Iterator[Span]:
    for match in _URL.finditer(text):
        url = _without_trailing_punctuation(match[0])
        yield match.start(), match.start() + len(url)


def _without_trailing_punctuation(matched: str) -> str:
    """Return `matched` without the punctuation after it. A bracket stays if the URL itself opened it."""
    url = matched.rstrip(_TRAILING_PUNCTUATION)
    for opening, closing in ("()", "[]"):
        is_open = url.count(opening) > url.count(closing)
        if is_open and matched.startswith(closing, len(url)):
            url += closing
    return url


def _mask_url(url: str) -> str:
    return "[MASKED_URL]"


# Words, with the dots and dashes inside them, as in `AB-1234.5`.

_WORD = re.compile(rf"[{_LETTER}0-9_]++(?:[.-][{_LETTER}0-9_]++)*+")


def find_words(text: str) -> Iterator[Span]:
    """Yield the start and end of each word or code in `text`."""
    return _find_matches(_WORD, text)


BUILT_IN = {
    "email": Detector(
        find=_find_emails,
        mask=_mask_email,
        max_length=320,
        alphabet=_LOCAL_CHARACTER + "@",
    ),
    "credit_card": Detector(
        find=find_cards,
        mask=_mask_card,
        max_length=48,
        # The letters of an IBAN tell its digits from a card's.
        alphabet=r"\dA-Z \u00a0.\-",
        normalize=_without_separators,
    ),
    "ip": Detector(
        find=_find_ips,
        mask=_mask_ip,
        max_length=56,
        alphabet="0-9A-Za-z:.",
    ),
    "mac_address": Detector(
        find=partial(_find_matches, _MAC),
        mask=_mask_mac_address,
        max_length=32,
        alphabet=r"0-9A-Za-z:.\-",
        normalize=_without_separators,
    ),
    "url": Detector(
        find=_find_urls,
        mask=_mask_url,
        max_length=320,
        alphabet=r"\S",
    ),
}


# A user's own types.

_CUSTOM_MASK = r"\*{4}(?:\w{4})?"


def custom_detector(given: object) -> Detector:
    """Return the detector for a user's regular expression or function."""
    find: Finder
    if isinstance(given, str | re.Pattern):
        find = partial(_find_matches, _compile(given))
    elif callable(given) and not inspect.iscoroutinefunction(given):
        find = partial(_find_with_function, given)
    else:
        raise TypeError(f"detector is a regular expression or a plain function of a text, not {given!r:.80}.")
    return Detector(find=find, mask=_mask_custom, mask_pattern=_CUSTOM_MASK)


def _compile(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    source = getattr(pattern, "pattern", pattern)
    if not isinstance(source, str) or not source:
        raise ValueError(f"detector must be a pattern of text, not empty or of bytes: {pattern!r:.80}.")
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"detector is not a valid regular expression: {error}.") from None


def _find_with_function(function: Callable[[str], Iterable[object] | None], text: str) -> Iterator[Span]:
    for match in function(text) or ():
        yield _span_of(match, text)


def _span_of(match: object, text: str) -> Span:
    if isinstance(match, Mapping):
        start = match.get("start")
        end = match.get("end")
        if isinstance(start, int) and isinstance(end, int) and 0 <= start <= end <= len(text):
            return start, end
    raise ValueError('A PII detector must give dicts whose "start" and "end" are places in the text.')


def _mask_custom(value: str) -> str:
    ending = value[-4:]
    if len(value) > 4 and ending.isalnum():
        return f"****{ending}"
    return "****"
