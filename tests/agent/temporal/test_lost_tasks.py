"""Temporal refuses updates while a workflow's task keeps failing, as it does when one worker after another dies."""

import asyncio

import pytest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import PollWorkflowTaskQueueRequest, RespondWorkflowTaskFailedRequest

from toolcall.agent import InMemorySaver, create_agent
from toolcall.testing import ScriptedModel

from ..kit import CONFIG, GO
from .support import LIMIT


async def fail_workflow_task(cluster):
    service = cluster.temporal.workflow_service
    poll = PollWorkflowTaskQueueRequest(namespace="default", task_queue=TaskQueue(name=cluster.name))
    task = await asyncio.wait_for(service.poll_workflow_task_queue(poll), LIMIT)
    failure = RespondWorkflowTaskFailedRequest(namespace="default", task_token=task.task_token)
    await service.respond_workflow_task_failed(failure)


async def test_a_client_keeps_waiting_while_the_workflows_task_fails(cluster):
    agent = create_agent(ScriptedModel(["Hello."]), checkpointer=InMemorySaver())
    client = cluster.client(agent)
    ticket = await client.asend(GO, CONFIG)
    await fail_workflow_task(cluster)
    await fail_workflow_task(cluster)

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(client.aresult(ticket), 1)
    async with cluster.serving(agent):
        state = await client.aresult(ticket)
    assert state["messages"][-1].text == "Hello."
