"""An MCP server on stdio, written without the SDK so that it starts quickly and can misbehave.

Its one argument is JSON: `pages` of tools, and the `faults` to have. It notes its processes and calls in its directory.
"""

import json
import os
import signal
import subprocess
import sys
import time

plan = json.loads(sys.argv[1])
faults = plan["faults"]
held = []


def note(file, value):
    with open(file, "a") as notes:
        print(value, file=notes)


def send(request, **outcome):
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


def say(request, text):
    send(request, result={"content": [{"type": "text", "text": text}]})


def call(request, arguments):
    note("calls", request["params"]["name"])
    match arguments:
        case {"do": "die"}:
            os._exit(1)
        case {"do": "hang"}:
            pass
        case {"progress": reports}:
            token = request["params"].get("_meta", {}).get("progressToken")
            for report in reports:
                params = {"progressToken": token, **report}
                print(json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}), flush=True)
            say(request, "Unheard." if token is None else "Heard.")
        case {"do": "env"}:
            say(request, json.dumps(dict(os.environ)))
        case {"together": count}:  # Answers only when that many are waiting, and the last one first.
            held.append(request)
            if len(held) == count:
                while held:
                    waiting = held.pop()
                    say(waiting, str(waiting["params"]["arguments"]["n"]))
        case {"result": _} | {"error": _}:
            send(request, **arguments)
        case _:
            say(request, json.dumps(arguments))


def list_tools(request, cursor):
    if cursor != "":
        send(request, result=page(int(cursor or 0)))
    elif "empty_cursor_is_refused" in faults:
        send(request, error={"code": -32602, "message": "Invalid cursor"})
    elif "empty_cursor_leads_on" in faults:
        send(request, result=page(1))
    else:
        send(request, result=page(0))


def page(number):
    if "same_cursor" in faults:
        return {"tools": [], "nextCursor": "1"}
    if "new_cursors" in faults:
        return {"tools": [], "nextCursor": str(number + 1)}
    result = {"tools": plan["pages"][number]}
    if number + 1 < len(plan["pages"]):
        result["nextCursor"] = str(number + 1)
    elif "ends_with_empty_cursor" in faults:
        result["nextCursor"] = ""
    if number == 0 and "empty_cursor_leads_on" in faults:
        result["nextCursor"] = ""
    return result


if "stubborn" in faults:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "has_child" in faults:
    note("pids", subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"]).pid)
note("pids", os.getppid())
note("pids", os.getpid())
if "exits" in faults:
    sys.exit(3)
for request in map(json.loads, sys.stdin):
    method = request["method"]
    params = request.get("params") or {}
    if method == "notifications/cancelled":
        note("cancelled", params["requestId"])
    elif "id" not in request or "silent" in faults:
        pass
    elif method == "initialize":
        info = {"name": "scripted", "version": "1"}
        send(request, result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info})
    elif method == "tools/list":
        list_tools(request, params.get("cursor"))
    elif method == "tools/call":
        call(request, params["arguments"])
    else:
        send(request, error={"code": -32601, "message": "Method not found"})
if "stubborn" in faults:
    time.sleep(120)
