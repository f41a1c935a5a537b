"""Lets the machine run against version 0.1.0 too, where it must find unapproved and repeated effects."""

import inspect

import toolcall.agent

HAS_STRICT_APPROVAL = "strict_approval" in inspect.signature(toolcall.agent.create_agent).parameters
ThreadMismatchError = getattr(toolcall.agent, "ThreadMismatchError", RuntimeError)


def approval_settings(strict):
    if HAS_STRICT_APPROVAL:
        return {"strict_approval": strict}
    return {}


def shown_args(request, defaults):
    """The arguments that a question asks about. `defaults` are the tool's, at the time of asking.

    Without `resolved_args`, the reviewer is taken to know the defaults and to read "5000" as a number.
    """
    if HAS_STRICT_APPROVAL:
        return request["resolved_args"]
    args = defaults | request["args"]
    for name in args.keys() & {"cents", "amount"}:
        args[name] = int(args[name])
    return args
