"""The ways to start a run: on a stored thread, with no thread, or inside another run's tool."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from toolcall._internal.config import warn_of_unknown_keys
from toolcall._internal.json import JSON
from toolcall._internal.mode import Mode
from toolcall._internal.runnable import Config

from ..hooks.channel import Channel
from ..hooks.pauses import Pause, Stop, entered
from ..hooks.placeholders import reveal
from ..hooks.requests import Command
from ..hooks.scope import Scope, current_scope
from ..threads.access import Threads
from ..threads.events import Resumed
from ..threads.log import ThreadLog
from .arrival import Arrival
from .definition import Definition
from .invocation import Invocation
from .nesting import identify, nested_log
from .requests import warn_of_unused_request_id
from .spans import traced_run
from .strays import check_not_stray
from .subagent_stream import channel_for_subagent
from .thread_runs import ThreadRun


class Runner:
    """Starts the runs of one agent."""

    def __init__(self, agent: Definition, threads: Threads) -> None:
        self.agent = agent
        self.threads = threads

    async def run(
        self, input: Any, config: Config, context: Any, channel: Channel, mode: Mode, as_tool: bool = False
    ) -> JSON:
        """Run until the end or a pause, and return the public state. `as_tool` leaves the checkpointer unused."""
        self.check_input(input)
        if not as_tool:  # That config is the calling agent's, which has checked it.
            warn_of_unknown_keys(config)
        invocation = Invocation(self.agent, config, context, channel, mode)

        if self.agent.checkpointer is None or as_tool:
            warn_of_unused_request_id(config)
            if outer := _enclosing_tool():
                return await self._run_nested(input, invocation, outer)
            if isinstance(input, Mapping):
                return await self._run_unstored(input, invocation)
        # Any other input needs a thread, so without a checkpointer this raises.
        return await ThreadRun(self.threads, invocation).run(input)

    async def _run_unstored(self, input: Mapping[str, Any], invocation: Invocation) -> JSON:
        check_not_stray(self.agent, _run_key_in(invocation.config) is not None)
        run = invocation.new_run(self.threads.unstored_log())
        if (hook := current_scope.get()) and not hook.has_returned:
            run.handle.cancel_watch = hook.run.cancel_watch
        async with traced_run(self.agent, run.handle, run.runtime, input):
            await run.drive(Arrival(input))
        return run.result()

    async def _run_nested(self, input: Any, invocation: Invocation, outer: Scope) -> JSON:
        """Run as a part of the run whose tool is `outer`."""
        mode = invocation.mode
        if not invocation.channel.modes:
            invocation = replace(invocation, channel=channel_for_subagent(outer, mode))
        run_id = identify(self.agent, outer, input, _run_key_in(invocation.config), invocation.context)

        with nested_log(self.threads, outer, run_id, mode) as claim:
            log = claim.log
            claim.channel = invocation.channel
            run = invocation.new_run(log, outer)
            run.handle.retry_is_chosen = outer.retry_is_chosen and not claim.is_reopened
            run.handle.cancel_watch = outer.run.cancel_watch
            async with traced_run(run.agent, run.handle, run.runtime, input):
                if log.state.step_count:
                    _pass_on_answers(outer, log)
                    input = None  # The tool has started again, so this run carries on.
                try:
                    await run.drive(Arrival(input))
                finally:
                    await invocation.channel.flush()

                pending = list(log.state.progress.pending.values())
                was_stopped = run.handle.must_stop and log.state.next_step is not None
                if pending or was_stopped or run.was_stopped_by_cancellation:
                    questions = await outer.subruns.pause_together(claim, pending, mode)
                    raise Pause(*questions) if pending else Stop(*questions)
        if outer.is_agent:
            return run.result()
        # The tool's own code reads this result, and a tool has real values.
        return reveal(outer.run, run.result())

    async def cancel(self, config: Config, context: Any, mode: Mode) -> bool:
        """Cancel a stored thread's turn, and return whether it was unfinished."""
        invocation = Invocation(self.agent, config, context, Channel(), mode)
        return await ThreadRun(self.threads, invocation).cancel()

    async def update_state(self, config: Config, values: Mapping[str, Any], mode: Mode) -> JSON:
        """Apply an update to a stored thread, and return the config of the result."""
        invocation = Invocation(self.agent, config, None, Channel(), mode)
        return await ThreadRun(self.threads, invocation).update_state(values)

    async def filter_error_text(self, text: str, config: Config, context: Any, mode: Mode) -> str:
        """Return the text of an error after the filters. They get a run of their own, as the failed one has ended."""
        run = Invocation(self.agent, config, context, Channel(), mode).new_run(self.threads.unstored_log())
        with entered(run.scope("error")):
            return await run.admit.error_text(text)

    def check_input(self, input: Any) -> None:
        """Raise `TypeError` for something that is no input of this agent."""
        if isinstance(input, Mapping):
            is_usable = not input or any(key in self.agent.schema.hints for key in input)
        else:
            is_usable = isinstance(input, Command | None)
        if not is_usable:
            raise TypeError(f'An agent takes a dict, as in {{"messages": "Hello"}}; not {input!r:.80}.')


def _run_key_in(config: Config) -> Any:
    return (config or {}).get("run_key")


def _enclosing_tool() -> Scope | None:
    """Return the tool that is running now. A task that a tool left running still sees its scope, but is not in it."""
    scope = current_scope.get()
    if scope is None or not scope.path.is_in_tool or scope.has_returned:
        return None
    return scope


def _pass_on_answers(outer: Scope, log: ThreadLog) -> None:
    """A sub-agent's questions are asked as the outer run's, so their answers are in the outer log."""
    outer_answers = outer.run.log.state.progress.answers
    answers = {}
    for interrupt_id in log.state.progress.pending:
        if interrupt_id in outer_answers:
            answers[interrupt_id] = outer_answers[interrupt_id]
    log.record(Resumed(answers))
