"""Tool calls and reasoning that a model writes in its text, because no server took them out.

`formats.py` describes each family of models as data. `scanner.py` finds their markup in a text, and the readers beside
it turn a call's arguments into JSON, which then gets the same strict parse and validation as any other call's.
`emulation.py` writes tools, calls and results as text. `toolcall.wire.text_reply` connects the reading to every wire.
"""

from .format import TextFormat
from .settings import TextSettings

__all__ = ["TextFormat", "TextSettings"]
