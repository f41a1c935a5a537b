"""Finds the built-in kinds of personal data. Every repeat is bounded or possessive, so each takes linear time."""

import ipaddress
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

Span = tuple[int, int]
MARK = r"\[(?:REDACTED|MASKED)_\w{1,64}+\]|<\w{1,64}_(?:hash:[0-9a-f]{8}|token:(?:\w{8}-)?[0-9]{1,9})>"
"""What any instance puts in a value's place."""

# Scripts that are written without spaces are left out, or the sentence around an address would be taken with it.
_LETTER = r"A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0300-\u04ff"
_LOCAL = rf"{_LETTER}0-9._%+'\-"
_LOCAL_BACKWARDS = re.compile(rf"[{_LOCAL}]*[{_LETTER}0-9_]")
_DOMAIN = re.compile(rf"@(?:[{_LETTER}0-9\-]{{1,63}}+\.){{1,8}}(?:xn--[a-z0-9\-]{{1,59}}|[{_LETTER}]{{2,24}})")
_DIGIT_GROUPS = re.compile(r"\d++(?:[ \u00a0-]\d++)*+")
_CARD_LAYOUTS = {(4, 4, 4, 4), (4, 4, 4, 4, 3), (4, 6, 5), (4, 6, 4)}
_IPV4 = re.compile(r"(?<![0-9])(?<![0-9]\.)(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\.?[0-9])")
_IPV6 = re.compile(r"(?<![0-9a-z])[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,8}(?:(?:\.[0-9]{1,3}){3})?(?![0-9a-z])", re.I)
_MAC = re.compile(
    r"(?<![0-9a-z])(?:[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,7}|[0-9a-f]{4}(?:\.[0-9a-f]{4}){2})(?![0-9a-z])", re.I
)
_URL = re.compile(
    r"(?:(?:https?|ftps?|wss?)://|(?<![a-z0-9@./-])(?:www\.|(?:[a-z0-9-]{1,63}+\.){1,4}"
    r"(?:com|org|net|edu|gov|info|io|co|ai|app|dev|me|ly|eu|us|uk|de|fr|jp|cn|in|ru|br|ca|au)(?::[0-9]{1,5})?(?=/)))"
    rf"(?:{MARK}|[^\s<>\"`\\\u3000-\u303f\uff00-\uff0f])++",
    re.I,
)


@dataclass(frozen=True)
class Detector:
    """How one kind of value is found and masked.

    Attributes:
        reach: The most characters that it takes to recognize a value, if there is a bound.
        alphabet: Holds every character that a value, or the decision about one, depends on.
        plain: Gives the same for two spellings of one value.
    """

    find: Callable[[str], Iterable[Span]]
    mask: Callable[[str], str]
    reach: int | None = None
    alphabet: str = r"\s\S"
    plain: Callable[[str], str] = str.casefold


def matches_of(pattern: re.Pattern[str]) -> Callable[[str], Iterable[Span]]:
    """A `find` for a regular expression."""
    return lambda text: (match.span() for match in pattern.finditer(text))


def _emails(text: str) -> Iterator[Span]:
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        if local := _LOCAL_BACKWARDS.match(text[max(at - 64, 0) : at][::-1]):
            yield at - local.end(), domain.end()


def _cards(text: str) -> Iterator[Span]:
    """A card may have other numbers beside it, so each stretch of groups is tried, the usual layouts first."""
    for run in _DIGIT_GROUPS.finditer(text):
        if len(run[0]) < 13:
            continue
        groups = list(re.compile(r"\d+").finditer(text, *run.span()))
        is_fraction = re.fullmatch(r"\d\.", text[max(run.start() - 2, 0) : run.start()]) and len(groups[0][0]) > 4
        usual: list[range] = []
        unusual: list[range] = []
        for first in range(bool(is_fraction), len(groups)):
            for end in range(min(first + 6, len(groups)), first, -1):
                sizes = tuple(group.end() - group.start() for group in groups[first:end])
                fits = 13 <= sum(sizes) <= 19 and sizes[0] >= 4 and min(sizes[:-1], default=3) >= 3
                if fits and _passes_luhn("".join(group[0] for group in groups[first:end])):
                    (usual if len(sizes) == 1 or sizes in _CARD_LAYOUTS else unusual).append(range(first, end))
        taken: set[int] = set()
        # A usual layout that overlaps another is taken too, unless others cover it: either may be the card.
        for stretches, may_overlap in ((usual, False), (usual, True), (unusual, False)):
            for stretch in stretches:
                if not taken.issuperset(stretch) if may_overlap else taken.isdisjoint(stretch):
                    taken.update(stretch)
                    yield groups[stretch[0]].start(), groups[stretch[-1]].end()


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) << (place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0


def _ips(text: str) -> Iterator[Span]:
    yield from (match.span() for match in _IPV4.finditer(text) if max(map(int, match[0].split("."))) < 256)
    for match in _IPV6.finditer(text):
        # Without this, slices and C++ names such as `[1::2]` and `a::b` would count.
        if not (match[0] == "::1" or (re.search("[0-9]", match[0]) and re.search("[^:]{3}", match[0]))):
            continue
        start, end = match.span()
        start += match[0].startswith(":") and not match[0].startswith("::")
        for stop in (end, start + text[start:end].rfind(":")):  # It may be followed by a colon, or a port.
            with suppress(ValueError):
                ipaddress.IPv6Address(text[start:stop])
                yield start, stop
                break


def _urls(text: str) -> Iterator[Span]:
    for match in _URL.finditer(text):
        url = match[0].rstrip(".,;:!?'*)]}")
        for opening, closing in ("()", "[]"):
            if url.count(opening) > url.count(closing) and match[0].startswith(closing, len(url)):
                url += closing
        yield match.start(), match.start() + len(url)


def _bare(value: str) -> str:
    return re.sub(r"\W", "", value).casefold()


def mask_other(value: str) -> str:
    """The mask for a custom kind."""
    return "****" + (value[-4:] if len(value) > 4 and value[-4:].isalnum() else "")


BUILT_IN = {
    "email": Detector(_emails, lambda v: f"{v.partition('@')[0]}@****.{v.rpartition('.')[2]}", 320, _LOCAL + "@"),
    "credit_card": Detector(_cards, lambda v: f"****-****-****-{_bare(v)[-4:]}", 48, r"\d \u00a0.\-", _bare),
    "ip": Detector(_ips, lambda v: re.sub(r"\w+(?=[.:])", "*", v), 56, "0-9A-Za-z:."),
    "mac_address": Detector(matches_of(_MAC), lambda v: f"**:**:**:**:**:{v[-2:]}", 32, r"0-9A-Za-z:.\-", _bare),
    "url": Detector(_urls, lambda v: "[MASKED_URL]", 320, r"\S"),
}
