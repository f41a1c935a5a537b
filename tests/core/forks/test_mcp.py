import os
import sys

from toolcall.mcp import MCPTools

from .support import FORKS, in_child

pytestmark = FORKS

SERVER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "pid", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "pid", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": str(os.getpid())}]},
    }
    answer = {"error": {"code": -32601, "message": "No such method."}}
    if request["method"] in results:
        answer = {"result": results[request["method"]]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_a_child_has_its_own_server_and_leaves_its_parents_running():
    server = MCPTools([sys.executable, "-c", SERVER])
    with server as (pid,):
        parents = pid.invoke({})

        def call_twice():
            answers = {pid.invoke({}), pid.invoke({})}
            server.__exit__()
            return answers

        (childs,) = in_child(call_twice)
        assert int(childs) not in (int(parents), os.getpid())
        in_child(server.__exit__)
        assert pid.invoke({}) == parents
