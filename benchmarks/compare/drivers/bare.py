"""The work by hand, with no validation, retries or types. An agent's calls run one after the other."""

import httpx2
import jiter
import probes

from . import API_KEY

PATH = "chat/completions"


def client_for(task):
    return httpx2.Client(base_url=task.url, headers={"Authorization": f"Bearer {API_KEY}"})


def complete(client, task, messages):
    response = client.post(PATH, json={"model": task.model, "messages": messages, "tools": task.tools})
    completion = jiter.from_json(response.content)
    return completion["choices"][0]["message"]


def arguments_of(tool_call):
    return jiter.from_json(tool_call["function"]["arguments"].encode())


def argument_deltas(client, task):
    body = {"model": task.model, "messages": task.messages, "tools": task.tools, "stream": True}
    with client.stream("POST", PATH, json=body) as response:
        for line in response.iter_lines():
            data = line.removeprefix("data: ")
            if data in ("", "[DONE]"):
                continue
            for choice in jiter.from_json(data.encode())["choices"]:
                for tool_call in choice["delta"].get("tool_calls", []):
                    yield tool_call["function"]["arguments"]


def call(task):
    client = client_for(task)

    def run():
        reply = complete(client, task, task.messages)
        return arguments_of(reply["tool_calls"][0])

    return run


def stream(task):
    client = client_for(task)

    def run():
        text = "".join(argument_deltas(client, task))
        return jiter.from_json(text.encode())

    return run


def live(task):
    client = client_for(task)

    def run():
        so_far = b""
        for delta in argument_deltas(client, task):
            so_far += delta.encode()
            if so_far:
                probes.preview(jiter.from_json(so_far, partial_mode="trailing-strings"))
        return jiter.from_json(so_far)

    return run


def agent(task):
    client = client_for(task)

    def run():
        messages = list(task.messages)
        reply = complete(client, task, messages)
        while reply.get("tool_calls"):
            messages.append(reply)
            for tool_call in reply["tool_calls"]:
                total = probes.add(**arguments_of(tool_call))
                messages.append({"role": "tool", "tool_call_id": tool_call["id"], "content": str(total)})
            reply = complete(client, task, messages)
        return reply["content"]

    return run
