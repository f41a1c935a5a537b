import threading
from concurrent.futures import ThreadPoolExecutor

from tests.core.forks.support import FORKS, another_thread_inside, in_child
from toolcall import AIMessage, tool
from toolcall.agent import InMemoryCache, InMemorySaver, InMemoryStore, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware, before_model
from toolcall.testing import ScriptedModel

pytestmark = FORKS


class SlowToCopy:
    def __init__(self, stop):
        self.stop = stop

    def __deepcopy__(self, memo):
        self.stop()


@tool
def pay() -> str:
    """Pay."""
    return "Paid."


def test_a_store_that_another_thread_is_writing_to_works():
    store = InMemoryStore()
    store.put(("users",), "amy", {"age": 30})
    with another_thread_inside(lambda stop: store.put(("users",), "bo", {"slow": SlowToCopy(stop)})):
        assert in_child(lambda: store.get(("users",), "amy").value) == {"age": 30}


def test_a_cache_that_another_thread_is_writing_to_works():
    cache = InMemoryCache()
    agent = create_agent(ScriptedModel(["Hi."]), cache=cache)
    with another_thread_inside(lambda stop: cache._put("key", SlowToCopy(stop), None)):
        assert in_child(lambda: agent.invoke({"messages": "Hello"})["messages"][-1].text) == "Hi."


def run_strictly(hook):
    middleware = [HumanInTheLoopMiddleware({"pay": True}), before_model(lambda state, runtime: hook())]
    model = ScriptedModel(["Hi."])
    agent = create_agent(model, [pay], middleware=middleware, checkpointer=InMemorySaver(), strict_approval=True)
    agent.invoke({"messages": "Hello"}, {"configurable": {"thread_id": "1"}})


def pay_on_a_thread_with_no_context():
    def run():
        assert threading.current_thread() is not threading.main_thread()
        model = ScriptedModel([AIMessage(tool_calls=[{"name": "pay", "args": {}}]), "Done."])
        return create_agent(model, [pay]).invoke({"messages": "Pay"})["messages"][-2].text

    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(run), pool.submit(pay.invoke, {})]
    return ["refused" if isinstance(future.exception(), RuntimeError) else future.result() for future in futures]


def test_a_child_is_not_taken_for_a_part_of_another_threads_run():
    with another_thread_inside(run_strictly):
        assert pay_on_a_thread_with_no_context() == ["refused", "refused"]
        assert in_child(pay_on_a_thread_with_no_context) == ["Paid.", "Paid."]


def test_a_child_of_a_strict_runs_own_hook_is_still_guarded():
    outcomes = []
    run_strictly(lambda: outcomes.extend(in_child(pay_on_a_thread_with_no_context)))
    assert outcomes == ["refused", "refused"]
