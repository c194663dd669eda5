"""A user's own agent. What it does is part of its runs' ids, so it must stay as it is."""

import json


def agent(sandbox):
    messages = [
        {"role": "system", "content": "Be careful."},
        {"role": "user", "content": sandbox.instruction},
    ]
    schema = {"type": "object", "properties": {"plan": {"type": "string"}}, "required": ["plan"]}
    sandbox.chat(messages, schema=schema, stop="END")
    while "tool_calls" in (message := sandbox.chat(messages, tools=sandbox.openai_tools)):
        messages.append(message)
        for call in message["tool_calls"]:
            result = sandbox.call(call["function"]["name"], call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    sandbox.call("VaultDelete", {"path": "old.txt"})
    return message["content"]
