"""Random stacks of the built-ins, in random order, on every wire, with injected faults."""

import json
import random
import re
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from itertools import count, repeat

import pytest

from toolcall import AIMessage, ProviderError, ToolMessage, tool
from toolcall.agent import Command, InvalidToolCallsError, SqliteSaver, create_agent
from toolcall.agent import middleware as m
from toolcall.testing import PROVIDERS, ContextOverflow, CutStream, FakeProvider, HttpError, ScriptedModel, StreamError

from .support import THREAD, Driver, calls

EMAIL = "amy@planted.example"
CARD = "4111 1111 1111 1111"
SECRET = re.compile(r"planted\.example|4111 1111")
SEEDS = 5


class Scenario:
    """One seeded conversation, and a record of all that it did."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = count(1)
        self.paid = []
        self.approved = []
        self.seen = []

    def reply(self, request):
        pick = self.random
        made = [
            pick.choice(
                [("pay", {"number": next(self.numbers), "to": pick.choice([EMAIL, "<email_token:1>"])})] * 3
                + [("look", {"fails": pick.random() < 0.4}), ("pay", {"number": EMAIL}), ("invented", {})]
            )
            for _ in range(pick.choice([0, 0, 1, 2, 4]))
        ]
        reply = calls(*made, text=f"About {EMAIL} and {CARD}.", reasoning=pick.choice(["", "Hm.", f"Is it {EMAIL}?"]))
        faults = [
            HttpError(500),
            HttpError(429, retry_after=0),
            ContextOverflow(),
            StreamError(reply),
            CutStream(reply),
        ]
        return pick.choice(faults) if pick.random() < 0.2 else reply

    def tools(self):
        @tool
        def pay(number: int, to: str) -> str:
            """Pay."""
            self.paid.append(number)
            return f"Paid {to} from {CARD}."

        @tool
        def look(fails: bool) -> dict:
            """Look."""
            if fails:
                raise OSError(f"No answer for {EMAIL}.")
            return {"note": f"Owner:\n{EMAIL}"}

        return [pay, look]

    def stack(self, fake):
        pick = self.random
        other = fake.model(pick.choice(PROVIDERS), max_retries=0)
        exit_behavior = pick.choice(["end", "error"])
        choices = repeat(json.dumps({"tools": pick.sample(["pay", "look", "invented"], 2)}))
        optional = [
            m.ModelRetryMiddleware(initial_delay=0),
            m.ModelFallbackMiddleware(other),
            m.ToolRetryMiddleware(initial_delay=0),
            m.ToolErrorMiddleware(lambda error, request: str(error)),
            m.ModelCallLimitMiddleware(run_limit=3, exit_behavior=exit_behavior),
            m.ToolCallLimitMiddleware(tool_name="pay", thread_limit=3),
            m.ToolCallLimitMiddleware(run_limit=5, exit_behavior=exit_behavior),
            m.TokenLimitMiddleware(run_limit=1500),
            m.SummarizationMiddleware(other, trigger=("messages", 7), keep=("messages", pick.randint(1, 4))),
            m.ContextEditingMiddleware(edits=[m.ClearToolUsesEdit(trigger=20, keep=1, clear_tool_inputs=True)]),
            m.LLMToolSelectorMiddleware(ScriptedModel(choices)),
            m.PromptCachingMiddleware(),
        ]
        stack = pick.sample(optional, pick.randint(2, len(optional)))
        stack.append(m.HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=pick.choice(["batched", "per_call"])))
        for name in ("email", "credit_card"):
            strategy = pick.choice(["redact", "mask", "hash", "tokenize"])
            stack.append(m.PIIMiddleware(name, strategy=strategy, apply_to_output=True, apply_to_tool_results=True))
        pick.shuffle(stack)
        return stack

    def decide(self, action):
        if self.random.random() < 0.3:
            return {"type": "reject", "message": f"Ask {EMAIL}."}
        self.approved.append(action["args"]["number"])
        return {"type": "approve"}

    def talk(self, agent, given):
        """Send one input, and answer pauses until the run ends."""
        while given:
            driver = Driver(self.random.random() < 0.5)
            modes = ["updates", "values", "tools"]
            with suppress(ProviderError, OSError, m.LimitExceededError, InvalidToolCallsError):
                driver.stream(agent, given, modes + ["messages"] * self.random.randint(0, 1), into=self.seen)
            answers = {}
            for pause in agent.get_state(THREAD).interrupts:
                if "action_requests" in pause.value:
                    decisions = [self.decide(request) for request in pause.value["action_requests"]]
                    answers[pause.id] = {"decisions": decisions}
                else:
                    answers[pause.id] = self.decide(pause.value)
            given = answers and Command(resume=answers)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_random_stacks(provider, tmp_path):
    paid = 0
    for seed in range(SEEDS):
        scenario = Scenario(f"{provider}/{seed}")
        path = tmp_path / f"{seed}.db"
        with FakeProvider(scenario.reply) as fake:
            model = fake.model(provider, max_retries=0)
            stack = scenario.stack(fake)
            agent = create_agent(model, scenario.tools(), middleware=stack, checkpointer=SqliteSaver(path))
            for _ in range(2):
                scenario.talk(agent, f"I am {EMAIL}, and my card is {CARD}.")
            create_agent(ScriptedModel(["Bye."]), checkpointer=agent.checkpointer).invoke({"messages": "Bye."}, THREAD)
        about = f"seed {seed}: {[item.name for item in stack]}"
        assert [request.violations for request in fake.requests if request.violations] == [], about
        assert set(scenario.paid) <= set(scenario.approved), about
        assert len(set(scenario.paid)) == len(scenario.paid), about
        if any(item.name == "ToolCallLimitMiddleware[pay]" for item in stack):
            assert len(scenario.approved) <= 3, about
        assert_each_call_has_one_result(agent, about)
        chunks = [item[0] for mode, item in scenario.seen if mode == "messages" and isinstance(item[0], AIMessage)]
        outputs = [
            *(str(request.body) for request in fake.requests),
            repr(scenario.seen),
            *("".join(getattr(chunk, field) for chunk in chunks) for field in ("text", "reasoning")),
            "".join(piece["args"] for chunk in chunks for piece in getattr(chunk, "tool_call_chunks", ())),
            *stored_outside_the_vault(path),
        ]
        assert [text for text in outputs if SECRET.search(text)] == [], about
        paid += len(scenario.paid)
    assert paid > 0


def assert_each_call_has_one_result(agent, about):
    history = [state.values["messages"] for state in agent.get_state_history(THREAD)]
    ever = {(message.id, message.type): message for messages in history for message in messages}.values()
    for messages in (history[0], ever):
        replies = [message for message in messages if isinstance(message, AIMessage)]
        asked = [call["id"] for reply in replies for call in (*reply.tool_calls, *reply.invalid_tool_calls)]
        answered = Counter(message.tool_call_id for message in messages if isinstance(message, ToolMessage))
        assert answered == dict.fromkeys(asked, 1), about


def stored_outside_the_vault(path):
    with closing(sqlite3.connect(path)) as database:
        rows = [re.sub(r'"key":"<\w+_token:\d+>","value":"[^"]*"', "", row) for row in database.iterdump()]
    assert any("my card is" in row for row in rows)  # Or the search for secrets would prove nothing.
    return rows
