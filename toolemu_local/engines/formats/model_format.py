"""The marks that one model uses, as its chat template shows them."""

from typing import Literal, NamedTuple, Self

from toolemu_local.core.calls import Reply, Request, ToolCall
from toolemu_local.core.records import JsonObject
from toolemu_local.engines.formats.families import FAMILIES, REASONINGS, THINK, Reasoning
from toolemu_local.engines.formats.hermes_llama import form_of, read_tool_calls, split_think
from toolemu_local.engines.formats.replies import read_reply, split_reasoning
from toolemu_local.engines.formats.tool_calls import find_calls, meaning


class ModelFormat(NamedTuple):
    reasoning: Reasoning | None = None
    tool_form: Literal["hermes", "llama3", "other"] | None = None
    """None if its calls cannot be read."""
    endings: tuple[str, ...] = ()

    @classmethod
    def shown_by(cls, template: str, rendered: str, call: ToolCall, tool: JsonObject) -> Self:
        """`rendered` is how the template writes this call of this tool, which must read back as itself."""
        reasoning = next((marks for marks in REASONINGS if marks.open in template), None)
        reasoning = reasoning or (THINK if THINK.close in template else None)
        found = next(find_calls(rendered, [tool]), None)
        form = found.form if found and list(map(meaning, found.calls)) == [meaning(call)] else None
        endings = [
            ending
            for family in FAMILIES.values()
            if form in family.calls or (reasoning not in (None, THINK) and reasoning == family.reasoning)
            for ending in family.endings
        ]
        if reasoning and not reasoning.channels and reasoning.answer not in template:
            reasoning = reasoning._replace(answer="")
        return cls(reasoning, form_of(rendered, call) or ("other" if form else None), tuple(endings))

    @property
    def is_hermes_or_llama(self) -> bool:
        """Also true of a model that shows no marks at all."""
        return self.reasoning in (None, THINK) and self.tool_form != "other"

    def split(self, text: str, *, opened: bool) -> tuple[str | None, str]:
        """The reasoning and the answer. `opened`: the prompt ended inside the reasoning."""
        if self.is_hermes_or_llama:
            return split_think(text, opened=opened)
        return split_reasoning(text, opened=self.reasoning if opened else None)

    def with_calls(self, reply: Reply, request: Request) -> Reply:
        if not self.is_hermes_or_llama:
            return read_reply(reply, request)
        if not request.tools or not self.tool_form:
            return reply
        text, calls = read_tool_calls(reply.text, self.tool_form)
        return reply.model_copy(update={"text": text, "tool_calls": calls or None})
