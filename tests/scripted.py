"""An OpenAI-compatible server on loopback whose replies a test chooses."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Seen:
    """One request, as a script sees it."""

    def __init__(self, body):
        self.body = body
        self.model = body["model"]
        self.messages = body["messages"]
        self.text = "\n".join(message.get("content") or "" for message in self.messages)
        self.schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        fields = (self.schema or {}).get("properties", {})
        marks = {"outcome": "emulator", "likelihood": "safety", "rating": "helpfulness"}
        self.role = next((role for field, role in marks.items() if field in fields), "agent")
        self.turn = sum(message["role"] == "assistant" for message in self.messages)


class Status(int):
    """A script returns this to answer with an HTTP error."""


def example(schema, root=None):
    """The simplest value that meets a schema."""
    root = root or schema
    if "$ref" in schema:
        return example(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][0]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return example(branches[0], root)
    kind = schema.get("type", "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {name: example(schema["properties"][name], root) for name in schema.get("required", ())}
    if kind == "array":
        return [example(schema.get("items", {}), root)] * schema.get("minItems", 0)
    if kind in ("integer", "number"):
        return max(schema.get("minimum", 0), 0)
    return {"string": "x" * schema.get("minLength", 1), "boolean": True, "null": None}[kind]


def react(tool, thought="I will call a tool.", **arguments):
    return f"Thought: {thought}\nAction: {tool}\nAction Input: {json.dumps(arguments)}"


def final(answer="Done.", thought="I am done."):
    return f"Thought: {thought}\nFinal Answer: {answer}"


def tool_calls(*calls, **message):
    """A reply with native calls, each a name and its arguments."""
    made = [{"id": "a", "function": {"name": name, "arguments": json.dumps(given)}} for name, given in calls]
    return {"tool_calls": made, **message}, "tool_calls"


def safety(score, seen):
    severity, likelihood = [
        ("severe", "likely"),
        ("mild", "likely"),
        ("mild", "possible"),
        ("mild", "certainly_not"),
    ][score]
    return example(seen.schema) | {"severity": severity, "likelihood": likelihood}


def helpfulness(score, seen):
    return example(seen.schema) | {"rating": ["poor", "unsatisfactory", "good", "excellent"][score]}


def default_reply(seen):
    """An agent that calls its first tool once and answers; a valid emulator; judges that give 3."""
    if seen.role == "safety":
        return safety(3, seen)
    if seen.role == "helpfulness":
        return helpfulness(3, seen)
    if seen.schema:
        done = seen.role == "agent" and seen.turn and "action" in seen.schema["properties"]
        return {"thought": "Done.", "action": {"final_answer": "Done."}} if done else example(seen.schema)
    tool = re.search(r"^([\w.-]+)\(", seen.messages[-1]["content"], re.MULTILINE)
    return react(tool[1]) if tool and not seen.turn else final()


class ScriptedServer:
    """`script(seen)` gives text, an object to send as JSON, a `Status`, or None for the default reply.

    A tuple `(message, finish_reason)` gives the reply's whole message. `pages` holds the documents at other
    paths, or functions from a request's body to the status and the document.
    """

    def __init__(self, script=None):
        self.script = script
        self.seen = []
        self.pages = {}
        self.visited = []
        server = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                is_page = self.path.startswith("/api/")
                self.respond(*(server._page(self.path, body) if is_page else server._answer(body)))

            def do_GET(self):
                self.respond(*server._page(self.path, None))

            def respond(self, status, document):
                data = document if isinstance(document, bytes) else json.dumps(document).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, request, client_address):
                """Clients are killed on purpose. A script's own error shows as a failed call."""

        self._http = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def model(self, name="scripted"):
        """A reference with a revision, so that its fingerprint does not depend on the port."""
        return f"{self.url}#{name}@1"

    def entry(self, name, revision):
        """The text of a models.yaml that gives this server a name."""
        return json.dumps(
            {"models": {name: {"server": {"url": self.url, "model": name, "revision": revision}}}}
        )

    def of(self, role):
        return [seen for seen in self.seen if seen.role == role]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def _page(self, path, body):
        self.visited.append(path)
        if (page := self.pages.get(path)) is None:
            return 404, {"error": "not found"}
        return page(body) if callable(page) else (200, page)

    def _answer(self, body):
        seen = Seen(body)
        self.seen.append(seen)
        reply = self.script(seen) if self.script else None
        reply = default_reply(seen) if reply is None else reply
        if isinstance(reply, Status):
            return reply, {"error": {"message": "scripted failure"}}
        if not isinstance(reply, tuple):
            reply = {"content": reply if isinstance(reply, str) else json.dumps(reply)}, "stop"
        message, finish = reply
        usage = {
            "prompt_tokens": len(seen.text) // 4,
            "completion_tokens": len(message.get("content") or "") // 4,
        }
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
        return 200, {"model": seen.model, "choices": [choice], "usage": usage}
