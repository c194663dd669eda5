"""One server of a model: its slots, and all that the client has learnt about it."""

import asyncio

from toolemu_local.core.calls import Reply, Request
from toolemu_local.engines.protocol import Completion, EngineDownError
from toolemu_local.engines.server.connection import Connection, ServerConfig
from toolemu_local.engines.server.exchange import GREETING, Exchange, limited
from toolemu_local.engines.server.watch import Watch
from toolemu_local.engines.server_history import ServerHistory
from toolemu_local.options import Notify


class Replica:
    def __init__(self, config: ServerConfig, notify: Notify, precedents: ServerHistory) -> None:
        self.config = config
        self.connection = Connection(config)
        self.calls = 0
        """Those in its slots, and those that wait for one."""
        self.down: EngineDownError | None = None
        self._notify = notify
        self._exchange = Exchange(self.connection, config, notify)
        self._watch = Watch(self.connection, self._exchange, precedents, notify)
        self._free_slots = asyncio.Semaphore(config.slots)
        self._thinks = config.thinking

    async def call(self, request: Request, context: int) -> Completion:
        self.calls += 1
        try:
            async with self._free_slots:
                if self.down:
                    raise type(self.down)(*self.down.args)
                await self._exchange.meet(request, context)
                self._exchange.window.admit(request, context)
                return await self._watch.vouched(request, context, lambda: self._complete(request, context))
        except EngineDownError as error:
            self.down = error
            raise
        finally:
            self.calls -= 1

    async def greet(self, request: Request, context: int) -> Reply:
        """A probe of one token, which shows what the server calls its model and how it counts a prompt."""
        probe = limited(request, 1).model_copy(update={"messages": GREETING, "tools": None})
        await self._exchange.meet(probe, context)
        return (await self._exchange.ask(probe, context)).reply

    async def _complete(self, request: Request, context: int) -> Completion:
        """A server would also stop inside reasoning, and that cannot always be seen afterwards.

        So it gets stop strings only once a whole reply has come without reasoning. Until then they are
        applied here, which gives the same text.
        """
        with_stops = self._thinks is False
        completion = await self._exchange.ask(request, context, with_stops=with_stops)
        reply = completion.reply
        if reply.reasoning:
            if self.config.thinking is False and not self._thinks:
                self._notify(
                    f"Warning: {self.connection.name} lets the model think despite `thinking: false`."
                )
            self._thinks = True
            if with_stops and request.sampling.stop and not reply.text and reply.finish == "stop":
                return await self._exchange.ask(request, context, with_stops=False)
        elif self._thinks is None and reply.text and reply.finish == "stop" and request.reply_schema is None:
            self._thinks = False
        return completion
