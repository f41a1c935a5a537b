"""Middleware's private data, and how a middleware finds its own again after a deploy."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from toolcall._internal.json import JSON

from ..errors import ThreadMismatchError
from ..threads.events import NoteScope, NoteWritten
from ..threads.log import ThreadLog
from .scope import RunHandle

Lifetime = Literal["thread", "run", "local"]

# The thread notes of a sub-agent's middleware are kept in the outermost log, under this prefix and the agent's name.
_SUBAGENT = "agent:"
# The local notes of an inherited middleware, whose name one of the sub-agent's own may have too.
_INHERITED = "inherited:"


class Named(Protocol):
    """A middleware, as the owner of notes."""

    @property
    def name(self) -> str:
        """The name that its notes are stored under."""


class Notes(Mapping[str, Any]):
    """One middleware's own data. It is stored with the thread, but no state update, stream or result reaches it.

    Attributes:
        lock: Hold it to read and then write as one action, since tool calls run concurrently.
    """

    def __init__(self, log: ThreadLog, owner: str, scope: NoteScope, middleware: object = None) -> None:
        self._log = log
        self._owner = owner
        self._scope = scope
        self._middleware = middleware
        self.lock = log.lock

    @property
    def _values(self) -> JSON:
        return self._log.state.notes[self._scope].get(self._owner, {})

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values.copy())

    def __len__(self) -> int:
        return len(self._values)

    def __setitem__(self, key: str, value: Any) -> None:
        classes: Sequence[str] = ()
        if self._middleware is not None and self._owner not in self._log.state.note_classes:
            classes = _class_names(self._middleware)
        self._log.record(NoteWritten(self._owner, self._scope, key, value, classes))


def open_notes(run: RunHandle, middleware: Named, lifetime: Lifetime) -> Notes:
    """Return the notes of a middleware that is being called in `run`."""
    home = run.home_of(middleware)
    if lifetime == "local" and home is not run:
        depth = len(list(home.lineage()))
        return Notes(run.log, f"{_INHERITED}{depth}/{middleware.name}", "run")

    scope: NoteScope = "thread" if lifetime == "thread" else "run"
    log = home.log
    prefix = ""
    # A sub-agent that an earlier release paused has its thread notes in its own log.
    if scope == "thread" and home.parent is not None and middleware.name not in log.state.notes[scope]:
        *_, outermost = home.lineage()
        log = outermost.log
        prefix = f"{_SUBAGENT}{home.agent_name}/"

    owner = prefix + middleware.name
    if owner not in log.state.notes[scope]:
        owner = prefix + _earlier_name(middleware, home.middleware, _stored_owners(log, scope, prefix))
    return Notes(log, owner, scope, middleware)


class _Owner(NamedTuple):
    """A middleware as the log knows it. `classes` has its own class first, and then its bases."""

    name: str
    classes: Sequence[str]

    @property
    def has_default_name(self) -> bool:
        return self.name.partition("[")[0] == self.classes[0]

    @property
    def setting(self) -> str:
        """What follows the class in a name such as `ToolCallLimitMiddleware[pay]`."""
        return self.name.partition("[")[2]


def _stored_owners(log: ThreadLog, scope: NoteScope, prefix: str) -> list[_Owner]:
    owners = []
    for stored in list(log.state.notes[scope]):
        is_another_agents = not prefix and stored.startswith((_SUBAGENT, _INHERITED))
        if stored.startswith(prefix) and not is_another_agents:
            name = stored.removeprefix(prefix)
            classes = log.state.note_classes.get(stored) or [name.partition("[")[0]]
            owners.append(_Owner(name, classes))
    return owners


def _earlier_name(middleware: Named, present: Sequence[Named], stored: list[_Owner]) -> str:
    """Return the name under which a middleware has notes from before it was subclassed, or else its own."""
    present_names = {item.name for item in present}
    orphans = [owner for owner in stored if owner.name not in present_names and _may_be(middleware, owner)]
    if not orphans:
        return middleware.name

    orphan = orphans[0]
    stored_names = {owner.name for owner in stored}
    heirs = [item for item in present if item.name not in stored_names and _may_be(item, orphan)]
    has_default_name = _Owner(middleware.name, _class_names(middleware)).has_default_name
    if len(orphans) == 1 and len(heirs) <= 1 and orphan.has_default_name and has_default_name:
        return orphan.name
    raise ThreadMismatchError(
        f"This thread has notes of the middleware {orphan.name!r}, and {middleware.name!r} may be the same one. "
        f"If it is, set its .name to {orphan.name!r}. If not, add an empty AgentMiddleware() with that name."
    )


def _may_be(middleware: Named, stored: _Owner) -> bool:
    classes = _classes(middleware)
    if not classes:
        return False
    current = _Owner(middleware.name, [cls.__name__ for cls in classes])
    if current.has_default_name and stored.has_default_name and current.setting != stored.setting:
        return False
    if stored.classes[0] in current.classes or current.classes[0] in stored.classes:
        return True
    # Two subclasses of one built-in keep the same notes. Two subclasses of a user's own base may not.
    return any(_is_ours(cls) and cls.__name__ in stored.classes for cls in classes)


def _class_names(middleware: object) -> list[str]:
    return [cls.__name__ for cls in _classes(middleware)]


def _classes(middleware: object) -> list[type]:
    """Return the middleware's class and its bases, leaving out those that unrelated middleware share."""
    classes = []
    for cls in type(middleware).__mro__:
        is_middleware = hasattr(cls, "check_tools")
        is_exported_built_in = ".middleware." in cls.__module__ and "._" not in cls.__module__
        if is_middleware and (is_exported_built_in or not _is_ours(cls)):
            classes.append(cls)
    return classes


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("toolcall.")
