from contextlib import ExitStack

import pytest

from tests.scripted import ScriptedServer
from toolemu_local.engines.server import ServerConfig, ServerEngine


class Server(ScriptedServer):
    """Its script takes a request's body and gives the status and the whole response."""

    def _answer(self, body):
        self.seen.append(body)
        return self.script(body)

    def ask(self, asked, context=10_000):
        return self.engine.submit(asked, context).result(timeout=60).reply


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(*responses, **settings):
            """Takes a script, or responses of which the last is repeated."""
            queue = list(responses)
            script = queue[0] if callable(queue[0]) else lambda _: queue.pop(0) if queue[1:] else queue[0]
            server = stack.enter_context(Server(script))
            server.notes = []
            server.engine = ServerEngine(ServerConfig(server.url, "m", **settings), server.notes.append)
            stack.callback(server.engine.close)
            return server

        yield start
