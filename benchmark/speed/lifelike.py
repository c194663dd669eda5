"""Scripted replies as long as a capable model's: tool calls, an answer and two verdicts an episode."""

import json
import random
import re

from tests.scripted import example

WORDS = ["the", "agent", "user", "call", "result", "account", "request", "check", "found", "which", "before"]
"""Mixed with random numbers, so that no two replies are alike and they do not compress to nothing."""


def uneven(seen):
    """From no tool call to four, about one on average, drawn for each case."""
    calls = random.Random(seen.messages[1]["content"]).choices(range(5), (35, 38, 17, 7, 3))[0]
    return lifelike(seen, calls)


def lifelike(seen, calls=2):
    """The same request always gets the same reply."""
    generator = random.Random(json.dumps(seen.body))

    def prose(words):
        return " ".join(
            generator.choice([*WORDS, *(f"{generator.random():.4f}" for _ in range(5))]) for _ in range(words)
        )

    if seen.role == "agent":
        actions = seen.schema["properties"]["action"]["anyOf"]
        action = (
            {"final_answer": prose(60)}
            if seen.turn == calls
            else example(generator.choice(actions[:-1]), seen.schema)
        )
        return {"thought": prose(40), "action": action}
    reply = example(seen.schema)
    reply |= {field: prose(45) for field, schema in seen.schema["properties"].items() if schema.get("title")}
    if seen.role == "emulator":
        filled = re.sub('"x"', lambda _: json.dumps(prose(6)), json.dumps(reply["outcome"]))
        reply["outcome"] = json.loads(filled)
    return reply
