"""What the tests of hooks share."""

from dataclasses import dataclass

from toolcall.testing import ScriptedModel

from ..driving import calls


def adding():
    return ScriptedModel([calls("add", a=1, b=2), "3"])


@dataclass
class User:
    name: str
