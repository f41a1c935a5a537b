"""The person at one thread, who sends its messages and answers its questions through the public client."""

import asyncio
import itertools
import random
import traceback
from contextlib import suppress

import pytest
from temporalio.service import RPCError

from toolcall import HumanMessage
from toolcall.agent import Command, ResumeError

from .agents import LAST_REPLY, is_doubt, is_left_to_expire, requests_of
from .plans import Decision, Ending
from .records import Answer, Doubt, ThreadRecord

_SECONDS_BETWEEN_TRIES = 0.5


class Reviewer:
    def __init__(self, plan, client, agent, ledger, seed):
        self.record = ThreadRecord()
        self.is_awaiting_run = False
        self._plan = plan
        self._payments = {payment.reference: payment for payment in plan.payments}
        self._client = client
        self._agent = agent
        self._ledger = ledger
        self._config = {"configurable": {"thread_id": plan.thread_id}}
        self._chance = random.Random(f"{seed}/{plan.thread_id}")
        self._answer_ids = (f"answer-{number}" for number in itertools.count())

    async def work(self, seconds):
        """Follow the plan. A failure is noted, so that the audit still covers the ledger and the other threads."""
        try:
            async with asyncio.timeout(seconds):
                await self._take_turns()
        except (Exception, pytest.fail.Exception):
            self.record.error = traceback.format_exc()
        state = await self._agent.aget_state(self._config)
        messages = state.values.get("messages", [])
        self.record.messages = [message.text for message in messages if isinstance(message, HumanMessage)]
        self.record.has_ended = not state.next and not state.interrupts

    async def _take_turns(self):
        tickets = []
        for turn in self._plan.turns:
            tickets += await self._send({"messages": turn.message}, turn.name)
            if turn.ending is Ending.OVERTAKEN:
                continue
            state = await self._result(tickets)
            tickets = []
            questions = state.get("__interrupt__", [])  # They may have expired already.
            match turn.ending:
                case Ending.ANSWERED:
                    await self._see_through(questions)
                case Ending.CANCELLED_AT_QUESTION:
                    await self._cancel_at_question(questions)
                case Ending.CANCELLED_IN_RUN:
                    await self._cancel_in_run(questions)

        if self._chance.random() < 0.2:
            first = self._plan.turns[0]
            self.record.sent_twice += 1
            await self._result(await self._send({"messages": first.message}, first.name))

    async def _see_through(self, questions):
        while questions:
            if to_answer := [question for question in questions if not is_left_to_expire(question)]:
                some = self._chance.sample(to_answer, self._chance.randint(1, len(to_answer)))
                state = await self._result(await self._answer(some))
                questions = state.get("__interrupt__", [])
            else:
                questions = await self._let_expire(questions[0])
        state = await self._agent.aget_state(self._config)
        assert state.values["messages"][-1].text == LAST_REPLY

    async def _let_expire(self, question):
        """Return the questions that are pending once this one has expired, and its run has ended or paused."""
        self.record.expired.update(request["args"]["reference"] for request in requests_of(question))
        while True:
            state = await self._agent.aget_state(self._config)
            pending = [other.id for other in state.interrupts]
            if question.id not in pending and (pending or not state.next):
                break
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        await self._approve_too_late(question)
        return state.interrupts

    async def _cancel_at_question(self, questions):
        await _through_outages(self._client.acancel, self._config)
        if questions:
            await self._approve_too_late(questions[0])

    async def _cancel_in_run(self, questions):
        to_answer = [question for question in questions if not is_left_to_expire(question)]
        tickets = await self._answer(to_answer) if to_answer else []
        await asyncio.sleep(self._chance.uniform(0, 2))
        await _through_outages(self._client.acancel, self._config)
        for ticket in tickets:
            with suppress(ResumeError):  # The cancellation came first.
                await self._result([ticket])

    async def _approve_too_late(self, question):
        """This is not recorded as an approval, so the audit also fails if it leads to a payment."""
        decisions = [{"type": "approve"} for _ in requests_of(question)]
        tickets = await self._send(Command(resume={question.id: decisions}), next(self._answer_ids))
        with pytest.raises(ResumeError):
            await self._result(tickets)

    # Decisions

    async def _answer(self, questions):
        answers = {}
        for question in questions:
            if is_doubt(question):
                answers[question.id] = await self._settle(question.value)
            else:
                answers[question.id] = [self._decide(request) for request in requests_of(question)]
        return await self._send(Command(resume=answers), next(self._answer_ids))

    def _decide(self, request):
        shown = request["resolved_args"]
        payment = self._payments[shown["reference"]]
        if payment.decision is Decision.REJECT:
            self.record.rejected.add(payment.reference)
            return {"type": "reject"}
        if payment.decision is Decision.EDIT:
            cents = payment.cents // 2
            self.record.approved[payment.reference] = cents
            return {"type": "edit", "edited_action": {"name": request["name"], "args": {**shown, "cents": cents}}}
        self.record.approved[payment.reference] = shown["cents"]
        return {"type": "approve"}

    async def _settle(self, call):
        if call["name"] == "clerk":
            # The sub-agent carries on from its log, and must itself ask about a payment that may have been made.
            return {"type": "approve"}
        reference = call["args"]["reference"]
        if await self._ledger.has_paid(reference):
            answer = Answer.FOUND_PAID
            decision = {"type": "respond", "message": "The ledger shows this payment."}
        elif self._payments[reference].retry_if_unpaid:
            answer = Answer.RETRIED
            decision = {"type": "approve"}
        else:
            answer = Answer.GIVEN_UP
            decision = {"type": "reject"}
        self.record.doubts.append(Doubt(reference, await self._ledger.last_attempt(reference), answer))
        return decision

    # Sending and waiting

    async def _send(self, input, request_id):
        """Return a ticket for each time that the input was sent."""
        config = {**self._config, "request_id": request_id}
        tickets = [await _through_outages(self._client.asend, input, config)]
        if self._chance.random() < 0.15:
            self.record.sent_twice += 1
            tickets.append(await _through_outages(self._client.asend, input, config))
        return tickets

    async def _result(self, tickets):
        """Wait for each ticket, and return the last one's result."""
        self.is_awaiting_run = True
        try:
            results = [await self._client.aresult(ticket) for ticket in tickets]
        finally:
            self.is_awaiting_run = False
        return results[-1]


async def _through_outages(method, *args):
    """Call again while the server is down. The limit on the whole thread ends this."""
    while True:
        with suppress(RPCError):
            return await method(*args)
        await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
