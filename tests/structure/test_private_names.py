"""No package uses a private attribute, or imports a private name, of another. A package here is one folder."""

import ast
from collections import defaultdict

import pytest

from .support import plant

# Of Python's own, these only look private.
STANDARD_LIBRARY = {"_asdict", "_fields", "_getframe", "_is_protocol", "_replace"}
EXCEPTIONS = {
    # docs/architecture.md says why these go below their SDKs' public interfaces.
    "adapters/transports/bedrock.py": {
        "_content",
        "_credentials",
        "_endpoint",
        "_raw_stream",
        "_request_signer",
        "_sock_shutdown",
    },
    "adapters/transports/cohere.py": {"_client_wrapper"},
    "adapters/transports/google.py": {
        "_api_client",
        "_async_httpx_client",
        "_async_request_once",
        "_build_request",
        "_httpx_client",
        "_own_http",
        "_request_once",
        "_use_google_auth_sync",
    },
    "adapters/transports/mistral.py": {"_http_in_use"},
    # An SDK reads the whole body of an error, and has no public way to be given less.
    "adapters/transports/error_bodies.py": {"_content"},
    "adapters/transports/stainless.py": {"_client"},
    # asyncio has no public way to ask whether a task's error was retrieved.
    "testing/lost_errors.py": {"_log_traceback"},
    # A user's subclass defines these.
    "tools/base.py": {"_arun", "_run"},
}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def is_self(node):
    return isinstance(node, ast.Name) and node.id in ("self", "cls")


def defined_name(node):
    """Return the name that a node defines, if it defines one. Setting another object's attribute does not."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.Name(ctx=ast.Store()):
            return node.id
        case ast.Attribute(ctx=ast.Store()) if is_self(node.value):
            return node.attr
    return None


def used_names(node):
    """Return the attributes that a node reads or writes, or the names that it imports."""
    match node:
        case ast.Attribute():
            return [node.attr]
        case ast.ImportFrom():
            return [alias.name for alias in node.names]
        case ast.Call(func=ast.Name(id="getattr" | "hasattr" | "setattr"), args=[_, ast.Constant(str(name)), *_]):
            return [name]
    return []


def foreign_private_names(site):
    """Return each private name that a module uses, although nothing in the module's folder defines it."""
    package = site / "toolcall"
    defined = defaultdict(set)
    used = set()
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            defined[path.parent].add(defined_name(node))
            used.update((path, name) for name in used_names(node) if is_private(name))

    found = []
    for path, name in sorted(used):
        module = path.relative_to(package).as_posix()
        allowed = STANDARD_LIBRARY | EXCEPTIONS.get(module, set())
        if name not in defined[path.parent] and name not in allowed:
            found.append((module, name))
    return found


def test_no_package_uses_the_private_names_of_another(site):
    assert foreign_private_names(site) == []


@pytest.mark.parametrize(
    "code",
    [
        "saver._hold('t')",
        "saver._hold = None",
        "getattr(saver, '_hold')",
        "from ..threads.savers.base import _hold",
        "class Child(Saver):\n    def run(self):\n        self._hold('t')",
    ],
)
def test_a_planted_use_is_found(tmp_path, code):
    (tmp_path / "toolcall/savers").mkdir(parents=True)
    (tmp_path / "toolcall/loop").mkdir()
    plant(tmp_path, "savers/base.py", "class Saver:\n    def _hold(self, thread_id): ...")
    plant(tmp_path, "savers/neighbour.py", code)
    plant(tmp_path, "loop/stranger.py", code)
    assert foreign_private_names(tmp_path) == [("loop/stranger.py", "_hold")]
