"""Turn messages into the text of a prompt with a model's own chat template."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple, NoReturn, Self

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from toolemu_local.core.calls import Message, ToolCall
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.engines.formats.families import FAMILIES, REASONINGS, THINK, Reasoning
from toolemu_local.engines.formats.replies import find_calls, joined, meaning
from toolemu_local.engines.messages import Dialect, calling, openai_messages, reshaped, with_parsable_calls
from toolemu_local.engines.protocol import EngineDownError, EngineError

Thinking = Literal["open", "possible", "no"]
"""Whether a prompt ends inside reasoning, or the model may begin some."""

PINNED_DATE = datetime(2024, 7, 26)
"""Today, for every template that asks. Replies depend on it, so it never changes."""

FOLDED_NOTE = (
    "This model's chat template has no place for a system message at the start, "
    "so that message opens the first user turn."
)
ALWAYS_THINKS_NOTE = "This model cannot be told not to think, so `thinking: false` has no effect."
UNASKED_NOTE = (
    "This model's chat template asks it to think only where there is no system message. "
    "Every role has one, so the model may not think."
)
UNKNOWN_MARKS_NOTE = (
    "This model marks its reasoning in a way that is not known, so that is not told from its answer. "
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
_CALL = ToolCall(name="probe_tool", arguments='{"key": "probe-value"}')
_RESULT = Message(role="tool", content="probe-result")
_THOUGHT = "probe-thought"
_REASONED = _ASSISTANT.model_copy(update={"reasoning": _THOUGHT, "tool_calls": (_CALL,)})
_THOUGHTFUL = _REASONED.model_copy(update={"content": "", "reasoning": f"{_THOUGHT}\n\n{_ASSISTANT.content}"})

_DIALECT = Dialect(
    ("reasoning_content", "reasoning", "thinking"), decodes_arguments=True, tool_name_key="name"
)


class ModelFormat(NamedTuple):
    """The marks that one model uses."""

    reasoning: Reasoning | None = None
    has_known_calls: bool = False
    endings: tuple[str, ...] = ()

    @classmethod
    def shown_by(cls, template: str, called: str) -> Self:
        """Find them in a template's source, and in how it has written the probe's call."""
        reasoning = next((marks for marks in REASONINGS if marks.open in template), None)
        reasoning = reasoning or (THINK if THINK.close in template else None)
        found = next(find_calls(called, [PROBE_TOOL]), None)
        form = found.form if found and list(map(meaning, found.calls)) == [meaning(_CALL)] else None
        endings = [
            ending
            for family in FAMILIES.values()
            if form in family.calls or (reasoning not in (None, THINK) and reasoning == family.reasoning)
            for ending in family.endings
        ]
        if reasoning and not reasoning.channels and reasoning.answer not in template:
            reasoning = reasoning._replace(answer="")
        return cls(reasoning, form is not None, tuple(endings))


class ChatTemplate:
    """A template in Jinja's sandbox, with what probing it has shown."""

    def __init__(
        self,
        source: str | None,
        *,
        bos: str,
        eos: str,
        thinking: bool = True,
        arguments: JsonObject | None = None,
        needs_tools: bool = False,
    ) -> None:
        """`needs_tools`: the template is only for requests with tools, and may fail without."""
        if not source or not source.strip():
            raise EngineDownError(
                "The model has no chat template. Give its entry in models.yaml a `chat_template` file."
            )
        self._variables = {"bos_token": bos, "eos_token": eos, "enable_thinking": thinking} | (
            arguments or {}
        )
        self._dialect = _DIALECT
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
        # The last turns only: a template's own instructions may hold an example of a call.
        called = self._try([_USER, calling(_CALL), _RESULT], [PROBE_TOOL]).rpartition(_USER.content)[2]
        self.format = ModelFormat.shown_by(source, called if _RESULT.content in called else "")
        marks = self.format.reasoning
        self._may_think = thinking or (marks is not None and marks.channels)
        if marks and marks.chunks:
            self._dialect = _DIALECT._replace(reasoning_keys=())
            if not self._shows_call(_THOUGHTFUL, _THOUGHT):
                self._dialect = _DIALECT
        self._shows_tools = self._shows([_USER], [PROBE_TOOL], "probe-description")
        self._takes_several_calls = self._shows_call(calling(_CALL, _CALL), "probe-value", "probe-value")
        broken = ToolCall(name=_CALL.name, arguments="probe-broken")
        self._takes_broken_calls = self._shows_call(calling(broken), broken.arguments)
        # Not so Gemma 4, which puts it after the results, or gpt-oss, which refuses it with reasoning.
        self._takes_text_before_calls = self._shows_call(_REASONED, _REASONED.content, _RESULT.content)
        self.notes = [FOLDED_NOTE] * self.folds_system + self._reasoning_notes(thinking)

    def render(self, messages: Sequence[Message], tools: Sequence[JsonObject] | None = None) -> str:
        """The prompt, up to where the assistant's next turn begins."""
        one_call = bool(tools) and not self._takes_several_calls
        messages = reshaped(messages, fold_system=self.folds_system, one_call=one_call)
        if tools and not self._takes_broken_calls:
            messages = [with_parsable_calls(message) for message in messages]
        if tools and not self._takes_text_before_calls:
            messages = [_with_text_as_reasoning(message) for message in messages]
        text = self._render(messages, tools)
        marks = self.format.reasoning
        if marks and not self._may_think and text.rstrip().endswith(marks.open):
            return f"{text}\n{marks.close}{marks.gap}"
        return text

    def thinking_after(self, prompt: str) -> Thinking:
        marks, end = self.format.reasoning, prompt.rstrip()
        if marks and end.endswith(marks.open):
            return "open"
        return "possible" if marks and self._may_think and not end.endswith(marks.close) else "no"

    def require_tools(self) -> None:
        """Raise unless the template shows tools, and writes calls in a form that reads back."""
        remedy = "Use --agent-format react or json, or a server with a tool parser for this model."
        if not self._shows_tools:
            raise EngineDownError(f"The model's chat template ignores tools. {remedy}")
        if not self.format.has_known_calls:
            raise EngineDownError(f"The model writes tool calls in no form that is known. {remedy}")

    def _shows_call(self, turn: Message, *texts: str) -> bool:
        """Whether it prints the texts for a turn with calls, and their results."""
        return self._shows([_USER, turn, *(_RESULT for _ in turn.tool_calls or ())], [PROBE_TOOL], *texts)

    def _reasoning_notes(self, thinking: bool) -> list[str]:
        marks = self.format.reasoning
        if not thinking:
            return [ALWAYS_THINKS_NOTE] * self._may_think
        if marks is None:
            return [UNKNOWN_MARKS_NOTE] * self._shows_call(_THOUGHTFUL, _THOUGHT)
        asking = marks.open, marks.close, _USER.content
        return [UNASKED_NOTE] * (
            self._shows([_USER], None, *asking) and not self._shows([_SYSTEM, _USER], None, *asking)
        )

    def _shows(self, messages: Sequence[Message], tools: Sequence[JsonObject] | None, *texts: str) -> bool:
        """Whether the template accepts these messages and prints the texts in this order."""
        return re.search(".*".join(map(re.escape, texts)), self._try(messages, tools), re.DOTALL) is not None

    def _try(self, messages: Sequence[Message], tools: Sequence[JsonObject] | None) -> str:
        try:
            return self._render(messages, tools)
        except EngineError:
            return ""

    def _render(self, messages: Sequence[Message], tools: Sequence[JsonObject] | None = None) -> str:
        try:
            return self._template.render(
                messages=openai_messages(messages, self._dialect),
                tools=list(tools) if tools else None,
                add_generation_prompt=True,
                **self._variables,
            )
        except Exception as error:  # A template is a program, and can fail in any way.
            raise EngineError(f"The chat template refused the messages: {error}") from error


def thinks_by_default(source: str, arguments: JsonObject) -> bool:
    """Whether the model thinks unasked. False only for a template that has a switch, and leaves it off."""

    def prompt(**switch: bool) -> str:
        variables = {"bos_token": "", "eos_token": "", "tools": None, "add_generation_prompt": True}
        return template.render(messages=openai_messages([_USER]), **variables, **arguments, **switch)

    if "enable_thinking" not in source:
        return True
    try:
        template = _compile(source)
        return not prompt(enable_thinking=False) == prompt() != prompt(enable_thinking=True)
    except Exception:  # The engine reports a template that fails.
        return True


def _with_text_as_reasoning(message: Message) -> Message:
    """Make what a model said before a call its reasoning, for a template that has only one place for both."""
    if not message.tool_calls:
        return message
    return message.model_copy(
        update={"content": "", "reasoning": joined([message.reasoning or "", message.content])}
    )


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
