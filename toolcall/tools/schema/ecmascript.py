r"""Rewriting an ECMAScript regular expression in the syntax that Rust's engine and the `regex` package share.

Schemas are also written by hand for Python, so what only Python gives a meaning keeps it: `\A`, `\Z`, `(?P<name>...)`,
`(?i)`, `{,3}` and `[^]]`.
"""

import re
import sys
import unicodedata
from typing import NamedTuple

_ESCAPE = r"""
    \\(?:
        u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}    # a surrogate pair
      | [ux]\{[0-9a-fA-F]+\} | x[0-9a-fA-F]{2} | u[0-9a-fA-F]{4} | U[0-9a-fA-F]{8}
      | [pPN]\{[^{}]*\} | [pP][CLMNPSZ]
      | c[A-Za-z]
      | 0[0-7]{0,2} | [1-3][0-7]{2}
      | .
    )
"""
_TOKEN = re.compile(
    rf"""
      \\k<(?P<group_name>\w+)>
    | \\(?![1-3][0-7]{{2}})(?P<group_number>[1-9]\d?)
    | (?P<escape>{_ESCAPE})
    | \[(?P<negation>\^?+)(?P<members>
          \]\[?(?:\\.|[^\[\]\\])*       # Python's way to start with a bracket, if another closes the class
        | (?:\\.|[^\]\\])*
      )\]
    | (?P<repeat>(?:[*+?]|\{{(?:\d+|\d*,\d*)\}})[?+]?)
    | (?P<opening>\((?:\?<(?![=!])|\?)?)
    | .
    """,
    re.DOTALL | re.VERBOSE,
)
_CLASS_MEMBER = re.compile(f"{_ESCAPE}|.", re.DOTALL | re.VERBOSE)
_SET_ESCAPE = re.compile(r"\\(?:[dDsSwW]|[pP].+)", re.DOTALL)

_ASSERTIONS = {r"\b": r"\b", r"\B": r"\B", r"\A": r"\A", r"\Z": r"\z", r"\z": r"\z"}
# Python's `$` would also match before a last newline. Each engine has its own uses for a brace that is not a repeat.
_SPELLINGS = {"$": r"\z", "(?<": "(?P<", "{": r"\{", "}": r"\}", "]": r"\]"}
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


class Rewritten(NamedTuple):
    """A pattern in the shared syntax.

    Attributes:
        text: The pattern.
        is_possessive: It has a repeat such as `a++`, which Rust's engine would read as two.
        unrolled_size: Its count of tokens, with each repeat written out as often as it must match.
    """

    text: str
    is_possessive: bool
    unrolled_size: int


def rewrite(pattern: str) -> Rewritten:
    """Return `pattern` in the shared syntax. Raises `ValueError` for some invalid ones, and leaves others invalid."""
    tokens = list(_TOKEN.finditer(pattern))
    repeats = [token[0] for token in tokens if token["repeat"]]
    return Rewritten(
        text="".join(_rewrite_token(token) for token in tokens),
        is_possessive=any(repeat[1:].endswith("+") for repeat in repeats),
        unrolled_size=_unrolled_size(tokens),
    )


def _rewrite_token(token: re.Match[str]) -> str:
    text = token[0]
    if group := token["group_name"] or token["group_number"]:
        # A reference to a group that took no part matches the empty text.
        return rf"(?({group})\g<{group}>)"
    if token["escape"]:
        return _ASSERTIONS.get(text) or _rewrite_member(text)
    if token["members"] is not None:
        return _rewrite_class(token["members"], is_negated=bool(token["negation"]))
    if text == "[":
        raise ValueError("a class is not closed")
    if text.startswith("{,"):
        return "{0" + text[1:]
    return _SPELLINGS.get(text, text)


def _rewrite_class(source: str, is_negated: bool) -> str:
    if not source:
        return r"[\s\S]" if is_negated else r"[^\s\S]"

    members = _CLASS_MEMBER.findall(source)
    parts = ["^"] if is_negated else []
    position = 0
    while position < len(members):
        match members[position : position + 3]:
            case [first, "-", last]:
                # Beside a set such as \w, a hyphen is only a hyphen.
                is_range = not (_SET_ESCAPE.fullmatch(first) or _SET_ESCAPE.fullmatch(last))
                parts += [_rewrite_member(first), "-" if is_range else r"\-", _rewrite_member(last)]
                position += 3
            case _:
                parts.append(_rewrite_member(members[position]))
                position += 1
    return f"[{''.join(parts)}]"


def _rewrite_member(text: str) -> str:
    """Write a character by its number, which no engine can take for an operator such as `&&`. A set is kept."""
    if _SET_ESCAPE.fullmatch(text):
        return text
    return rf"\U{ord(_character(text)):08x}"


def _character(text: str) -> str:
    """Return the one character that `text`, which may be an escape, stands for."""
    if text == "\\":
        raise ValueError("it ends with a backslash")
    if len(text) == 1:
        return text

    letter = text[1]
    rest = text[2:].strip("{}")
    if letter in "01234567":
        return chr(int(text[1:], 8))
    if not rest:
        return _CONTROLS.get(letter, letter)
    if letter == "c":
        return chr(ord(rest) % 32)
    if letter == "N":
        return _named_character(rest)
    if r"\u" in rest:
        return bytes.fromhex(rest.replace(r"\u", "")).decode("utf-16-be")
    if int(rest, 16) > sys.maxunicode:
        raise ValueError(f"{text} is not a character")
    return chr(int(rest, 16))


def _named_character(name: str) -> str:
    try:
        # `ord` refuses a name that stands for several characters.
        return chr(ord(unicodedata.lookup(name)))
    except (KeyError, TypeError):
        raise ValueError(f"no character is named {name}") from None


def _unrolled_size(tokens: list[re.Match[str]]) -> int:
    # The size so far of the whole pattern, and of each group that is open.
    sizes = [0]
    last_size = 0
    for token in tokens:
        if token["opening"]:
            sizes.append(0)
        elif token["repeat"]:
            least = re.match(r"\{(\d+)", token[0])
            if least:
                sizes[-1] += last_size * max(int(least[1]) - 1, 0)
        else:
            closes_group = token[0] == ")" and len(sizes) > 1
            last_size = sizes.pop() + 1 if closes_group else 1
            sizes[-1] += last_size
    return sum(sizes)
