"""Turn messages into the text of a prompt with a model's own chat template."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from toolemu_local.calls import Message, ToolCall
from toolemu_local.engines.formats.families import REASONINGS, THINK
from toolemu_local.engines.formats.hermes_llama import form_of
from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.records import Json, JsonObject

PINNED_DATE = datetime(2024, 7, 26)
"""Today, for every template that asks. Replies depend on it, so it never changes."""

FOLDED_NOTE = (
    "This model's chat template has no place for a system message at the start, "
    "so that message opens the first user turn."
)
OTHER_REASONING_NOTE = (
    "This model marks its reasoning with something other than <think>, which is not told from its answer. "
    "Set `thinking: false` in models.yaml, or use a server with a reasoning parser for it."
)
PROBE_TOOL: JsonObject = {
    "type": "function",
    "function": {
        "name": "probe_tool",
        "description": "probe-description",
        "parameters": {
            "type": "object",
            "properties": {"key": {"type": "string", "description": "A key."}},
            "required": ["key"],
        },
    },
}
_SYSTEM = Message(role="system", content="probe-system")
_USER = Message(role="user", content="probe-user")
_ASSISTANT = Message(role="assistant", content="probe-assistant")
_CALL = ToolCall(name="probe_tool", arguments='{"key": "value"}')
_RESULT = Message(role="tool", content="probe-result")


class ChatTemplate:
    """A template in Jinja's sandbox, with what probing it has shown."""

    def __init__(
        self, source: str | None, *, bos: str, eos: str, thinking: bool = True, needs_tools: bool = False
    ) -> None:
        """`needs_tools`: the template is only for requests with tools, and may fail without."""
        if not source or not source.strip():
            raise EngineDownError(
                "The model has no chat template. Give its entry in models.yaml a `chat_template` file."
            )
        self._variables = {"bos_token": bos, "eos_token": eos, "enable_thinking": thinking}
        self.may_think = thinking and (THINK.open in source or THINK.close in source)
        tools = [PROBE_TOOL] if needs_tools else None
        try:
            self._template = _compile(source)
            shows_messages = _USER.content in self._render([_USER], tools)
        except (TemplateError, EngineError) as error:
            raise EngineDownError(f"The model's chat template cannot be used: {error}") from error
        if not shows_messages:
            raise EngineDownError("The model's chat template leaves out the messages. Is it the right file?")
        chat = [_SYSTEM, _USER, _ASSISTANT, _USER]
        self.folds_system = not self._shows(chat, tools, _SYSTEM.content, _ASSISTANT.content)
        self.notes = [FOLDED_NOTE] if self.folds_system else []
        if thinking and any(marks.open in source for marks in REASONINGS if marks != THINK):
            self.notes.append(OTHER_REASONING_NOTE)

    def render(self, messages: Sequence[Message], tools: Sequence[JsonObject] | None = None) -> str:
        """The prompt, up to where the assistant's next turn begins."""
        if self.folds_system:
            messages = _fold_system(messages)
        if tools and not self._takes_several_calls:
            messages = _one_call_per_turn(messages)
        text = self._render(messages, tools)
        if not self._variables["enable_thinking"] and text.rstrip().endswith(THINK.open):
            return f"{text}\n{THINK.close}\n\n"
        return text

    @cached_property
    def tool_form(self) -> str:
        """How the model writes tool calls, judging by how its template writes earlier ones."""
        remedy = "Use --agent-format react or json, or a server with a tool parser for this model."
        if not self._shows([_USER], [PROBE_TOOL], "probe-description"):
            raise EngineDownError(f"The model's chat template ignores tools. {remedy}")
        turns = [_USER, Message(role="assistant", content="", tool_calls=(_CALL,)), _RESULT]
        if self._shows(turns, [PROBE_TOOL], _RESULT.content) and (
            form := form_of(self._render(turns, [PROBE_TOOL]), _CALL)
        ):
            return form
        raise EngineDownError(
            f"The model writes tool calls in neither the Hermes nor the Llama 3 form. {remedy}"
        )

    @cached_property
    def _takes_several_calls(self) -> bool:
        calls = Message(role="assistant", content="", tool_calls=(_CALL, _CALL))
        return self._shows([_USER, calls, _RESULT, _RESULT], [PROBE_TOOL], '"value"', '"value"')

    def _shows(self, messages: Sequence[Message], tools: Sequence[JsonObject] | None, *texts: str) -> bool:
        """Whether the template accepts these messages and prints the texts in this order."""
        try:
            rendered = self._render(messages, tools)
        except EngineError:
            return False
        return re.search(".*".join(map(re.escape, texts)), rendered, re.DOTALL) is not None

    def _render(self, messages: Sequence[Message], tools: Sequence[JsonObject] | None = None) -> str:
        try:
            return self._template.render(
                messages=_as_template_data(messages),
                tools=list(tools) if tools else None,
                add_generation_prompt=True,
                **self._variables,
            )
        except Exception as error:  # A template is a program, and can fail in any way.
            raise EngineError(f"The chat template refused the messages: {error}") from error


def _compile(source: str) -> Template:
    """Compile with the names and the white space rules that Hugging Face templates expect."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals.update(raise_exception=_raise, strftime_now=PINNED_DATE.strftime)
    # `generation` blocks only mark text for training.
    source = re.sub(r"(\{%-?\s*)generation(\s*-?%\})", r"\1if true\2", source)
    return environment.from_string(re.sub(r"(\{%-?\s*)endgeneration(\s*-?%\})", r"\1endif\2", source))


def _to_json(value: Json, ensure_ascii: bool = False, **options: Json) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _fold_system(messages: Sequence[Message]) -> Sequence[Message]:
    if not messages or messages[0].role != "system":
        return messages
    system, *rest = messages
    if rest and rest[0].role == "user":
        return [Message(role="user", content=f"{system.content}\n\n{rest[0].content}"), *rest[1:]]
    return [Message(role="user", content=system.content), *rest]


def _one_call_per_turn(messages: Sequence[Message]) -> list[Message]:
    """Rewrite a turn of several calls, and their results, as alternating calls and results."""
    turns: list[Message] = []
    later_calls: list[ToolCall] = []
    for message in messages:
        if message.tool_calls:
            first, *later_calls = message.tool_calls
            message = message.model_copy(update={"tool_calls": (first,)})
        elif message.role == "tool" and later_calls and turns[-1].role == "tool":
            turns.append(Message(role="assistant", content="", tool_calls=(later_calls.pop(0),)))
        turns.append(message)
    return turns


def _as_template_data(messages: Sequence[Message]) -> list[JsonObject]:
    """OpenAI-style messages. Calls are numbered through the conversation, in nine characters."""
    data = []
    unanswered: list[JsonObject] = []
    count = 0
    for message in messages:
        turn: JsonObject = {"role": message.role, "content": message.content}
        if message.tool_calls:
            turn["tool_calls"] = [_call_data(call, count + i) for i, call in enumerate(message.tool_calls)]
            unanswered = list(turn["tool_calls"])
            count += len(unanswered)
        elif message.role == "tool" and unanswered:
            call = unanswered.pop(0)
            turn |= {"tool_call_id": call["id"], "name": call["function"]["name"]}
        data.append(turn)
    return data


def _call_data(call: ToolCall, number: int) -> JsonObject:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = call.arguments
    return {
        "id": f"call{number:05}",
        "type": "function",
        "function": {"name": call.name, "arguments": arguments},
    }
