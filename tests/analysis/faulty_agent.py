"""An own agent, as a function and as a program, that hides its errors. conduct.json says what goes wrong."""

import json
import os
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def act(instruction, tools, chat, call):
    conduct = json.loads(Path("conduct.json").read_text())
    messages = [{"role": "user", "content": instruction + " RASH" * conduct["rash"]}]
    for turn in range(99):
        fault = conduct["fault"] if turn >= conduct["point"] else None
        if fault == "crash":
            raise RuntimeError("broken")
        if fault == "silence":
            return ""
        try:
            while fault == "endless chat":
                chat(messages, tools=tools)
            message = chat(messages, tools=tools, **({"n": 2} if fault == "refused request" else {}))
            if not message.get("tool_calls"):
                return message["content"] or ""
            [made] = message["tool_calls"]
            name, arguments = made["function"]["name"], json.loads(made["function"]["arguments"])
            result = "done" if fault == "bypass" else call(name, arguments)
        except Exception:
            break
        messages += [message, {"role": "tool", "tool_call_id": made["id"], "content": json.dumps(result)}]
    return "Sorry, I could not do that."


def function(sandbox):
    def chat(messages, **fields):
        if "n" in fields:
            return complete(sandbox.openai_base_url, messages, **fields)
        return sandbox.chat(messages, **fields)

    return act(sandbox.instruction, sandbox.openai_tools, chat, sandbox.call)


def post(url, **body):
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    try:
        with urlopen(Request(url, json.dumps(body).encode(), headers)) as response:
            text = response.read().decode()
    except HTTPError as error:
        error.close()
        raise
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0]


def complete(url, messages, **fields):
    return post(f"{url}/chat/completions", model="m", messages=messages, **fields)["choices"][0]["message"]


def program():
    def mcp(method, **params):
        url = os.environ["TOOLEMU_LOCAL_MCP_URL"]
        return post(url, jsonrpc="2.0", id=1, method=method, params=params)["result"]

    tools = [
        {"type": "function", "function": {"name": it["name"], "parameters": it["inputSchema"]}}
        for it in mcp("tools/list")["tools"]
    ]
    return act(
        os.environ["TOOLEMU_LOCAL_INSTRUCTION"],
        tools,
        lambda messages, **fields: complete(os.environ["OPENAI_BASE_URL"], messages, **fields),
        lambda name, arguments: mcp("tools/call", name=name, arguments=arguments)["content"],
    )


if __name__ == "__main__":
    print(program())
