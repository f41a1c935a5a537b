"""Tools that run agents themselves."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from dataclasses import replace

from toolcall import ProviderError, tool
from toolcall.agent import interrupt

from .bank import BankError
from .ledger import FellBack
from .model import read_task


def team_tool(name, team, agents, worker):
    has_run_key = team.has_run_key != worker.release.toggles_run_keys
    if team.way == "pooled without context":
        has_run_key = True  # With neither a context nor a key, nothing says that a run belongs to this tool.

    def runs(task):
        """The agent, the input and the config of each member's run."""
        ref, address = read_task(task)
        orders = worker.ledger.orders
        for position, agent in enumerate(agents):
            member_ref = f"{ref}m{position}"
            jobs = ((ref, position),) if team.has_one_job else ()
            orders[member_ref] = replace(orders[ref], jobs=orders[ref].jobs + jobs)
            text = f"{member_ref} {address}"
            if team.tells_the_time:
                text += f" at {worker.time}"
            config = {}
            if has_run_key:
                config["run_key"] = member_ref
            yield (agent, {"messages": text}, config)

    def finish(task):
        if team.asks_afterwards:
            ref, _ = read_task(task)
            interrupt({"type": "receipt", "ref": ref})
        return "Handled."

    def in_turn(task: str) -> str:
        for agent, input, config in runs(task):
            agent.invoke(input, config)
        return finish(task)

    async def gathered(task: str) -> str:
        await asyncio.gather(*[agent.ainvoke(input, config) for agent, input, config in runs(task)])
        return finish(task)

    def pooled(task: str) -> str:
        _run_in_a_pool(runs(task), copy_context)
        return finish(task)

    def pooled_without_context(task: str) -> str:
        _run_in_a_pool(runs(task), Context)
        return finish(task)

    def retried(task: str) -> str:
        for agent, input, config in runs(task):
            try:
                agent.invoke(input, config)
            except ProviderError:
                if not has_run_key:
                    raise  # With no key, a second `invoke` would ask for a second run.
                agent.invoke(input, config)
        return finish(task)

    def falling_back(task: str) -> str:
        ref, _ = read_task(task)
        *preferred, (last_resort, last_input, last_config) = runs(task)
        for agent, input, config in preferred:
            try:
                agent.invoke(input, config)
                return finish(task)
            except (ProviderError, BankError):
                with worker.while_alive():
                    worker.ledger.entries.append(FellBack(ref))
        last_resort.invoke(last_input, last_config)
        return finish(task)

    def whichever_is_up(task: str) -> str:
        """As behind a circuit breaker, the choice changes from one process to the next."""
        choices = list(runs(task))
        agent, input, config = choices[worker.time // 2 % len(choices)]
        agent.invoke(input, config)
        return finish(task)

    functions = {
        "in turn": in_turn,
        "gathered": gathered,
        "pooled": pooled,
        "pooled without context": pooled_without_context,
        "retried": retried,
        "falling back": falling_back,
        "whichever is up": whichever_is_up,
    }
    return tool(name, description="Hand a task to a team.")(functions[team.way])


def _run_in_a_pool(runs, make_context):
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(make_context().run, agent.invoke, input, config) for agent, input, config in runs]
    for future in futures:
        future.result()
