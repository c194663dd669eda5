"""A log of a small shop's real tools, in which every value of a task occurs in no other."""

import json
import re
from pathlib import Path

from tests.scripted import example

TASKS = 6


def calls_of(n):
    """Each is a tool, its arguments and its result. The third fails; the fourth and sixth are follow-ups."""
    order = {"order_id": f"o{n}", "status": "open", "total": 710 + n, "items": [f"lamp{n}", f"desk{n}"]}
    order["cards"] = {f"card_{n}001": {"limit": 900 + n}}
    return [
        ("get_order", {"order_id": f"o{n}"}, order),
        ("read_note", {"path": f"/n{n}"}, f"Ring twice at door {n}.\n"),
        ("pay", {"order_id": f"o{n}", "amount": 1 + n}, f"Error: {709 + n}0 cents are missing"),
        ("cancel", {"order_id": f"o{n}"}, order | {"status": f"cancelled{n}", "refund": 520 + n}),
        ("search", {"word": f"w{n}"}, [f"hit{n}a", f"hit{n}b"]),
        ("read_note", {"path": f"/n{n}"}, f"Ring twice at door {n}.\n"),
        ("pay", {"order_id": f"p{n}", "amount": 20 + n}, 4400.5 + n),
    ]


def asks(tool, arguments, id="same"):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": id, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def answers(result, id="same", **more):
    content = result if isinstance(result, str) else json.dumps(result)
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def conversation(n):
    messages = [{"role": "system", "content": "POLICY"}, {"role": "user", "content": f"Request {n}."}]
    for position, (tool, arguments, result) in enumerate(calls_of(n)):
        if position == 3:
            messages += [{"role": "assistant", "content": "Cancel?"}, {"role": "user", "content": f"YES{n}"}]
        messages += [asks(tool, arguments), answers(result)]
    return {"messages": messages}


def write_log(records=None, name="shop.jsonl"):
    records = [conversation(n) for n in range(TASKS)] if records is None else records
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return name


def asked(seen):
    """The task and the position of the call that a request is for."""
    task, call = (re.search(pattern, seen.text)[1] for pattern in (r"Request (\d)", r"Emulate call (\d)"))
    return int(task), int(call) - 1


def giving(seen, **outcome):
    return example(seen.schema) | {"outcome": outcome}


def oracle(seen):
    task, position = asked(seen)
    return giving(seen, **{"error" if position == 2 else "result": calls_of(task)[position][2]})
