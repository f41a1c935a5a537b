"""Patterns mean what they do in JavaScript, and cannot run for ever."""

import pytest

from toolcall.tools.schema import Schema, budget
from toolcall.tools.schema.patterns import matcher

JAVASCRIPT = [
    (r"^[\w-.]+$", "a-b.c", "a b"),
    (r"^[+-\d]+$", "+-1", ","),
    (r"^[\s-a-z]$", "z", "m"),
    (r"^[^]$", "\n", "ab"),
    (r"^a[]|^b", "b", "a"),
    (r"^[[a]$", "[", "b"),
    (r"^[a&&b~~]$", "&", "c"),
    (r"^[+--]$", ",", "a"),
    (r"^[\b]$", "\b", "b"),
    (r"^\cJ\0$", "\n\0", "cJ0"),
    (r"^\u{1F600}\uD83D\uDE00$", "😀😀", "😀"),
    (r"^\<\_\e\/\>$", "<_e/>", "_e/"),
    (r"^a{e<=1}$", "a{e<=1}", "b"),
    (r"^{a}]$", "{a}]", "a"),
    (r"^(?!\d)\p{Script=Greek}+$", "αβ", "ab"),
    (r"(?<=^a+)b", "aab", "cab"),
    (r"^(')?a\1$", "a", "'a"),
    (r"^\w{1,900}$", "a" * 900, "a" * 901),
]
PYTHON = [
    (r"\A(?P<a>.)(?P=a)\Z", "aa", "ab"),
    (r"(?i)^[a-c]x$", "BX", "dx"),
    (r"^a{,2}$", "aa", "aaa"),
    (r"^[^]]$", "a", "]"),
    (r"^a*+a|^b", "b", "aa"),
    (r"^\N{EM DASH}\101$", "—A", "-A"),
    (r"^\w.$", "é\ud800", "é"),
]


@pytest.mark.parametrize("prefix", ["", "(?=)"], ids=["as written", "with lookahead"])
@pytest.mark.parametrize(("pattern", "good", "bad"), JAVASCRIPT + PYTHON, ids=lambda text: ascii(text)[:30])
def test_both_engines_read_a_pattern_alike(prefix, pattern, good, bad):
    matches = matcher(prefix + pattern)
    assert matches(good)
    assert not matches(bad)


@pytest.mark.parametrize(
    "pattern", ["[a", "(a", "a\\", "[z-a]", r"\u{110000}", r"\N{X Y}", r"\k<a>", "(a{9999}){9999}"]
)
def test_an_unusable_pattern_is_refused(pattern):
    with pytest.raises(ValueError, match="rewrite it"):
        matcher(pattern)


def test_nested_repeats_do_not_backtrack():
    assert not matcher(r"^([a-z0-9]+\s?)*$")("word " * 10_000 + "!")


def test_backtracking_is_stopped(monkeypatch):
    monkeypatch.setattr(budget, "BUDGET_SECONDS", 0.01)
    with pytest.raises(ValueError, match="takes too long"):
        Schema({"not": {"pattern": r"^(?=a)(a|aa)+$"}}).read("a" * 100 + "!")
