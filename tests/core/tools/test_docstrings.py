"""What a docstring says reaches the model, in the tool's description or in a parameter's."""

import functools

import pytest

from toolcall import BaseTool, tool
from toolcall.tools.docstrings import read_docstring


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    a: The first,\n        in cents.\n    b (int): The second.\n\nReturns:\n    The sum.",
        "Parameters\n----------\na : int\n    The first,\n    in cents.\nb : int, optional\n    The second.\n",
        ":param a: The first,\n    in cents.\n:type a: int\n:param int b: The second.\n:returns: The sum.",
    ],
    ids=["Google", "NumPy", "Sphinx"],
)
def test_docstring_styles(section):
    def documented(self, a: int, b: int): ...

    documented.__doc__ = f"Add.\n\nNever twice.\n\n{section}"
    subclass = type("Documented", (BaseTool,), {"name": "add", "_run": documented})()
    made = tool(functools.partial(documented, None))
    assert made.description == "Add.\n\nNever twice."
    for one in (made, subclass):
        assert [" ".join(p["description"].split()) for p in one.args.values()] == [
            "The first, in cents.",
            "The second.",
        ]


GOOGLE = "Args:\n    cents: The amount,\n        net.\n"
NUMPY = "Parameters\n----------\ncents : int\n    The amount,\n    net.\n"
SPHINX = ":param cents: The amount,\n    net.\n"
SECTIONS = [
    GOOGLE,
    f"{GOOGLE}\nReturns:\n    A receipt.\n\nRaises:\n    ValueError: If it is late.\n",
    NUMPY,
    f"{NUMPY}\nReturns\n-------\nlist of str\n    A receipt.\n",
    NUMPY.replace(" : int", ""),
    SPHINX,
    SPHINX.replace("    ", ""),
    f"{SPHINX}:type cents: int\n:returns: A receipt.\n:rtype: str\n",
]


@pytest.mark.parametrize("section", SECTIONS)
@pytest.mark.parametrize(
    "after",
    [
        "Never twice.",
        "Never twice\nin one day",
        "IMPORTANT: Never twice.",
        "IMPORTANT: Never twice\n    in one day.",
        "Rules:\n    - Never twice.\n\n    - Ask first.",
        ".. warning:: Never twice\n    in one day.",
        "Warnings\n--------\nNever twice.",
    ],
)
def test_text_after_the_parameters_is_kept(section, after):
    description, notes = read_docstring(f"Pay.\n\n{section}\n{after}")
    assert description == f"Pay.\n\n{after}"
    assert {name: " ".join(note.split()) for name, note in notes.items()} == {"cents": "The amount, net."}


@pytest.mark.parametrize(
    "text",
    [
        "Args:\n    a: One.\nAsk first.\n\nReturns:\n    It.",
        "Parameters\n----------\nb, c\nd: int\n    Two.\ne : int\na: int\n    One.\n\nAsk first.",
        "Parameters\n----------\na : int\n    One.\n\nAsk first.\n\nReturns\n-------\nint\n    It.",
        "Parameters\n----------\na : int\n    One.\n\nReturns\n-------\nint\n    It.\n\nAsk first.",
        ":param a: One.\n\nAsk first.\n\n:returns: It.",
    ],
)
def test_text_between_sections_is_kept(text):
    description, notes = read_docstring(f"Pay.\n\n{text}")
    assert description == "Pay.\n\nAsk first."
    assert notes["a"] == "One."


def test_a_warning_indented_among_the_parameters_is_kept():
    text = f"Pay.\n\n{GOOGLE}    note: For the payee.\n\n    IMPORTANT: Never twice."
    assert read_docstring(text)[0] == "Pay.\n\nIMPORTANT: Never twice."
