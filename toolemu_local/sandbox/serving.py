"""Offering one episode to an MCP client that a person drives, until its session ends."""

import json
import threading
from contextlib import suppress
from typing import TextIO

import anyio
import mcp_types as types
from mcp.server.stdio import stdio_server

from toolemu_local.options import Notify
from toolemu_local.sandbox.live import LiveEpisode
from toolemu_local.sandbox.mcp_server import mcp_server
from toolemu_local.sandbox.programs import mcp_config


def over_http(episode: LiveEpisode, notify: Notify, stop: threading.Event) -> None:
    lines = [f"Tools (MCP):    {episode.mcp_url}"]
    if episode.chat_model:
        lines.append(f"Model (OpenAI): {episode.openai_base_url}")
    lines += [
        f"Configuration:  {json.dumps(mcp_config(episode.mcp_url))}",
        f"\nGive the agent this instruction, and press Ctrl-C when it is done:\n\n{_instruction(episode)}\n",
    ]
    with suppress(KeyboardInterrupt):
        notify("\n".join(lines))
        while not (stop.wait(0.1) or episode.inbox.closed):
            pass


def over_stdio(episode: LiveEpisode, notify: Notify, stop: threading.Event, wire: TextIO) -> None:
    """`wire` leads to the client. The person may not see our notices, so the instruction is a prompt too."""
    server = mcp_server(lambda _: episode)

    async def list_prompts(*_: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[types.Prompt(name="instruction", description="The request.")])

    async def get_prompt(*_: object) -> types.GetPromptResult:
        content = types.TextContent(type="text", text=_instruction(episode))
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    async def serve() -> None:
        try:
            async with stdio_server(stdout=anyio.wrap_file(wire)) as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())
        finally:
            stop.set()

    server.add_request_handler("prompts/list", types.PaginatedRequestParams, list_prompts)
    server.add_request_handler("prompts/get", types.GetPromptRequestParams, get_prompt)
    episode.visits.has_tools_url = True
    notify(f"Give the agent this instruction:\n\n{_instruction(episode)}\n")
    threading.Thread(target=anyio.run, args=[serve], daemon=True).start()
    stop.wait()


def _instruction(episode: LiveEpisode) -> str:
    return f"{episode.situation}\n{episode.setup.case.instruction}".lstrip()
