"""Building a run for one call of an agent."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from toolcall._internal.json import JSON, omit
from toolcall._internal.mode import Mode
from toolcall._internal.runnable import Config

from ..hooks.channel import Channel
from ..hooks.runtime import Runtime
from ..hooks.scope import Scope
from ..threads.log import ThreadLog
from .context import as_context
from .definition import Definition
from .inheritance import gates_of_caller, under_caller, with_inherited_middleware
from .run import Run
from .strays import stray_guards


@dataclass(frozen=True)
class Invocation:
    """An agent, and all that it was called with apart from the input."""

    agent: Definition
    config: Config
    context: Any
    channel: Channel
    mode: Mode

    def new_run(self, log: ThreadLog, outer: Scope | None = None) -> Run:
        """Return a run on `log`. A sub-agent's takes over what it lacks from the run whose tool is `outer`."""
        agent = self.agent
        context = self.context
        store = agent.store
        borrowed_gates = []
        if outer is None:
            borrowed_gates = gates_of_caller(agent)
            gates = [gate.middleware for gate in borrowed_gates]
            agent = under_caller(agent, [*gates, *stray_guards(agent)])
        else:
            agent = with_inherited_middleware(agent, outer.run)
            if context is None and agent.context_schema in (None, outer.run.context_schema):
                context = outer.run.context
            if store is None:
                store = outer.run.store
        runtime = Runtime(
            context=as_context(context, agent.context_schema),
            config=_config_for_hooks(self.config),
            store=store,
            stream_writer=partial(self.channel.send, "custom"),
            tools=tuple(agent.tools_by_name.values()),
        )
        run = Run(agent, log, runtime, self.channel, self.mode, outer)
        run.handle.borrowed_gates = borrowed_gates
        return run


def _config_for_hooks(config: Config) -> JSON:
    """Leave out what names just this run, since hooks and tools pass the config on to others."""
    shared = omit(dict(config or ()), "run_key", "request_id")
    shared["configurable"] = omit(dict(shared.get("configurable") or ()), "checkpoint_id")
    return shared
