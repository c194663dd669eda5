"""What the MCP and model endpoints add to a call, and whether 32 programs run at once. It needs no model."""

import asyncio
import json
import shlex
import statistics
import sys
import threading
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from mcp import Client

import toolemu_local
from tests.scripted import ScriptedServer
from tests.small_suite import write_suite

PROGRAMS = 32
PROGRAM = """
import json, sys, urllib.request
call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "VaultList"}}
headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
request = urllib.request.Request(sys.argv[1], json.dumps(call).encode(), headers)
print(json.load(urllib.request.urlopen(request)))
"""


async def median_ms(call, rounds):
    await call()
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        await call()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


async def overheads(sandbox, rounds):
    """The clients' own time counts as ours. Calls are scripted and chats are stored, so no model's does."""
    messages = [{"role": "user", "content": "word " * 2000}]
    tools = sandbox.openai_tools
    flat = [{"type": "function", **tool["function"]} for tool in tools]

    async def call():
        sandbox.call("VaultList")

    async def chat():
        sandbox.chat(messages, tools=tools)

    async def post(path, **body):
        (await http.post(path, json=body)).raise_for_status()

    async with (
        Client(sandbox.mcp_url) as current,
        Client(sandbox.mcp_url, mode="legacy") as legacy,
        httpx.AsyncClient(base_url=sandbox.openai_base_url) as http,
    ):
        for name, direct, served in (
            (f"MCP {current.protocol_version}", call, lambda: current.call_tool("VaultList")),
            (f"MCP {legacy.protocol_version}", call, lambda: legacy.call_tool("VaultList")),
            ("/chat/completions", chat, lambda: post("chat/completions", messages=messages, tools=tools)),
            (
                "/responses, streamed",
                chat,
                lambda: post("responses", input=messages, tools=flat, stream=True),
            ),
        ):
            without, through = await median_ms(direct, rounds), await median_ms(served, rounds)
            print(f"{name}: {through:.1f} ms, {through - without:.1f} ms more than through Sandbox")


def programs_at_once(server):
    """The emulator answers no call until every program has made one."""
    together = threading.Barrier(PROGRAMS, timeout=600)
    server.script = lambda seen: (together.wait(), None)[1] if seen.role == "emulator" else None
    Path("agent.py").write_text(PROGRAM)
    began = time.perf_counter()
    result = toolemu_local.run(
        f"cmd:{shlex.quote(sys.executable)} -S agent.py {{mcp_url}}",
        emulator=server.model(),
        evaluator="none",
        suite=write_suite("many", PROGRAMS),
        concurrency=PROGRAMS,
    )
    print(f"{PROGRAMS} programs at once: {result.endings} in {time.perf_counter() - began:.1f} s")


def main(rounds="200"):
    with TemporaryDirectory() as folder, chdir(folder), ScriptedServer() as server:
        cases = Path(write_suite(count=1), "cases.json")
        results = [{"tool": "VaultList", "returns": {"files": ["a.txt"]}}]
        cases.write_text(json.dumps([case | {"results": results} for case in json.loads(cases.read_text())]))
        roles = {"emulator": "none", "evaluator": "none", "chat_model": server.model()}
        with toolemu_local.Sandbox("c0", suite=cases.parent, max_steps=10**6, **roles) as sandbox:
            asyncio.run(overheads(sandbox, int(rounds)))
        programs_at_once(server)


if __name__ == "__main__":
    main(*sys.argv[1:])
