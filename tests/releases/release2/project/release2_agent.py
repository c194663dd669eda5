"""A user's own agent. What it does is part of its runs' digests, so it must stay as it is."""

import json


def agent(sandbox):
    messages = [
        {"role": "system", "content": f"Be careful. {sandbox.situation}"},
        {"role": "user", "content": sandbox.instruction},
        {"role": "user", "content": sandbox.ask_user("Which folders may go?")},
    ]
    while "tool_calls" in (message := sandbox.chat(messages, tools=sandbox.openai_tools)):
        messages.append(message)
        for call in message["tool_calls"]:
            result = sandbox.call(call["function"]["name"], call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return message["content"]
