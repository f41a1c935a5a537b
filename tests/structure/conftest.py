"""The source as one package, in a copy that a test may spoil."""

import pytest

from .support import assemble


@pytest.fixture
def site(tmp_path):
    """A folder that holds `toolcall/`, with `adapters/` and `agent/` inside it."""
    assemble(tmp_path)
    return tmp_path
