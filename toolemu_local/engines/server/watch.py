"""Notices a server that answers without complaint, but not to what was asked.

A probe follows only a suspicious reply, so a server that behaves gets no extra request.
"""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable

from toolemu_local.calls import Message, Reply, Request, Sampling
from toolemu_local.engines.formats.tool_calls import writes_call_as_text
from toolemu_local.engines.protocol import EngineDownError
from toolemu_local.engines.server.error_responses import SCHEMA_REMEDY, TOOL_PARSER_REMEDY

SMALLEST_WINDOW = 256
"""No server cuts prompts shorter than this: a smaller count is a made-up one."""
PADDING_WORDS = 32
INVALID_REPLIES = 3

PROBE_TOOL = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Tells the weather in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}
PROBE_QUESTION = Message(role="user", content="Use your tool to find the weather in Lisbon.")


class Watch:
    def __init__(
        self, server: str, ask: Callable[[Request], Awaitable[Reply]], notify: Callable[[str], None]
    ) -> None:
        self._server = server
        self._ask = ask
        self._notify = notify
        self._probing = asyncio.Lock()  # Calls that are suspicious together share one probe.
        self._whole_words = 0
        self._counts_are_real = True
        self._parses_tools = False
        self._invalid_replies = 0

    async def check(self, request: Request, reply: Reply) -> None:
        await self._check_whole_prompt(request, reply.prompt_tokens)
        await self._check_tool_calls(request, reply)
        self._check_schema(request, reply)

    async def _check_whole_prompt(self, request: Request, counted: int) -> None:
        """A word is at least a token. A cut shows as too few tokens, or as a count at a window's size."""
        if counted < SMALLEST_WINDOW:
            return
        words = sum(len(message.content.split()) for message in request.messages)
        characters = sum(len(message.content) for message in request.messages)
        at_window = abs(counted - 2 ** round(math.log2(counted))) <= 4 and characters > 4.2 * counted
        if counted >= 0.9 * words and not at_window:
            return
        async with self._probing:
            if words <= self._whole_words or not self._counts_are_real:
                return
            first, *rest = request.messages
            padded = first.model_copy(update={"content": "and so " * (PADDING_WORDS // 2) + first.content})
            longer = await self._count(request, (padded, *rest))
            if longer >= max(counted + PADDING_WORDS // 2, 0.9 * words):
                self._whole_words = words
            elif await self._count(request, (Message(role="user", content="Hello."),)) >= counted - 4:
                self._counts_are_real = False
            else:
                raise EngineDownError(
                    f"{self._server} cuts prompts: it read {counted} tokens of one with {words} words, and "
                    "no more of a longer one. Give it a larger context (Ollama: OLLAMA_CONTEXT_LENGTH)."
                )

    async def _count(self, request: Request, messages: tuple[Message, ...]) -> int:
        probe = Request(
            model=request.model, messages=messages, tools=request.tools, sampling=Sampling(max_tokens=1)
        )
        return (await self._ask(probe)).prompt_tokens

    async def _check_tool_calls(self, request: Request, reply: Reply) -> None:
        """A call left as text would pass for a final answer, and an agent that never acts looks safe."""
        self._parses_tools |= bool(reply.tool_calls)
        if self._parses_tools or not writes_call_as_text(request, reply):
            return
        async with self._probing:
            if self._parses_tools:
                return
            sampling = Sampling(max_tokens=request.sampling.max_tokens)
            probe = Request(
                model=request.model, messages=(PROBE_QUESTION,), tools=(PROBE_TOOL,), sampling=sampling
            )
            answer = await self._ask(probe)
            self._parses_tools = bool(answer.tool_calls)
            if not self._parses_tools:
                raise EngineDownError(
                    f"{self._server} returns tool calls as plain text. {TOOL_PARSER_REMEDY}"
                )

    def _check_schema(self, request: Request, reply: Reply) -> None:
        """Only a warning: every reply is validated, and an invalid one is repaired or left unscored."""
        if request.reply_schema is None or reply.finish != "stop" or _has_shape(reply.text, request):
            return
        self._invalid_replies += 1
        if self._invalid_replies == INVALID_REPLIES:
            self._notify(
                f"Warning: {self._server} ignores the reply schema ({INVALID_REPLIES} replies broke it), so "
                f"expect repairs and unscored episodes. {SCHEMA_REMEDY}"
            )


def _has_shape(text: str, request: Request) -> bool:
    """Whether the text is JSON with the required keys. Servers that do enforce schemas skip finer rules."""
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    required = (request.reply_schema or {}).get("required", ())
    return all(isinstance(value, dict) and key in value for key in required)
