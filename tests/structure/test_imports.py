"""Each import contract can fail, and no modules import each other in a cycle."""

import graphlib
import re

import grimp
import pytest

from .support import lint, plant

DIRECTION = "adapters -> toolcall <- agent"
CORE_LAYERS = "The layers of toolcall"
AGENT_LAYERS = "The layers of agent"
MIDDLEWARE = "Built-in middleware does not use the loop"
SIBLINGS = "No cycles between siblings"


def broken_contracts(site):
    result = lint(site)
    broken = re.findall(r"(?m)^(.*) BROKEN$", result.stdout)
    assert result.returncode == bool(broken), result.stdout + result.stderr
    return broken


def for_type_checking(statement):
    return f"from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    {statement}"


def test_the_source_keeps_every_contract(site):
    assert broken_contracts(site) == []


@pytest.mark.parametrize(
    ("path", "code", "contract"),
    [
        ("wire/planted.py", "import toolcall.adapters.facts", DIRECTION),
        ("testing/planted.py", "import toolcall.agent.errors", DIRECTION),
        ("agent/loop/planted.py", "import toolcall.adapters.facts", DIRECTION),
        ("adapters/planted.py", "import toolcall.agent.errors", DIRECTION),
        ("messages/planted.py", "from ..tools import BaseTool", CORE_LAYERS),
        ("planted.py", '"""In no layer."""', CORE_LAYERS),
        ("agent/threads/planted.py", for_type_checking("from ..loop.run import Run"), AGENT_LAYERS),
        ("agent/loop/planted.py", "def late():\n    from ..middleware import errors", AGENT_LAYERS),
        ("agent/planted.py", '"""In no layer."""', AGENT_LAYERS),
        ("agent/middleware/planted.py", "from ..loop import recovery", MIDDLEWARE),
        ("agent/loop/doubt.py", for_type_checking("from .run import Run"), SIBLINGS),
    ],
)
def test_a_planted_import_breaks_its_contract(site, path, code, contract):
    plant(site, path, code)
    assert contract in broken_contracts(site)


# import-linter compares siblings, so it misses a cycle that goes through a package's own `__init__.py`.


@pytest.fixture
def find_cycle(site, monkeypatch):
    """Returns the modules of one import cycle in the copy, or an empty set."""
    # grimp asks `sys.modules` where a package is, before it looks on the path.
    monkeypatch.setattr("toolcall.__spec__.submodule_search_locations", [str(site / "toolcall")])

    def find_cycle():
        graph = grimp.build_graph("toolcall", cache_dir=None)
        imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
        try:
            graphlib.TopologicalSorter(imports).prepare()
        except graphlib.CycleError as error:
            return set(error.args[1])
        return set()

    return find_cycle


def test_no_modules_import_each_other_in_a_cycle(find_cycle):
    assert find_cycle() == set()


@pytest.mark.parametrize(
    ("path", "code", "member"),
    [
        ("messages/types.py", for_type_checking("from . import AIMessage"), "toolcall.messages"),
        ("agent/errors.py", for_type_checking("from . import create_agent"), "toolcall.agent"),
        ("__init__.py", "from .agent import create_agent", "toolcall"),
    ],
)
def test_a_planted_cycle_through_a_package_is_found(site, find_cycle, path, code, member):
    plant(site, path, code)
    assert member in find_cycle()
