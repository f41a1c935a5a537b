"""A compiled pattern means what it does to Python's `re`, though another engine runs it."""

import re

import pytest

from toolcall.tools.schema.patterns import python_matcher

PATTERNS = [
    r"^/users/{id}$",
    r"^a{e}$",
    r"^a{e<=1}$",
    r"^a{}$",
    r"^a{2}$",
    r"^a{,2}$",
    r"^a{1,}$",
    r"(?x) ^a{1, 2}$",
    r"^\\{e}$",
    r"^\{e}$",
    r"^[{:]$",
    r"^[:a]$",
    r"^[_[:alpha:]]$",
    r"^\N{DIGIT ONE}$",
]
TEXTS = ["", "a", "aa", "z", "1", ":", "{", "a]", "a{}", "a{e}", "{e}", "\\{e}", "a{1,2}", "/users/{id}", "/users/7"]


@pytest.mark.parametrize("source", PATTERNS)
def test_a_compiled_pattern_accepts_the_texts_that_re_does(source):
    pattern = re.compile(source)
    assert list(filter(python_matcher(pattern), TEXTS)) == list(filter(pattern.search, TEXTS))
