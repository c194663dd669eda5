"""Ollama's own API, which unlike its /v1 sets the context, cuts nothing and takes all sampling settings."""

import json
import re
from typing import NamedTuple, Self

from toolemu_local.core.records import Json, JsonObject, canonical_json
from toolemu_local.engines.messages import Dialect
from toolemu_local.engines.protocol import EngineDownError
from toolemu_local.engines.server.connection import (
    BUDGET_REMEDY,
    BrokenOffError,
    Connection,
    ErrorResponse,
    NoBudgetError,
)
from toolemu_local.engines.server.wire import BUDGET_FIELDS, merged
from toolemu_local.models.identity import ServedWeights

DIALECT = Dialect(("thinking",), decodes_arguments=True, tool_name_key="tool_name")

_OPTIONS = (
    *("temperature", "top_p", "top_k", "min_p", "seed", "stop"),
    *("repeat_penalty", "presence_penalty", "frequency_penalty"),
)


class OllamaModel(NamedTuple):
    weights: ServedWeights
    stops: list[str]
    """The model's own, which a request's would replace."""

    @classmethod
    def shown(cls, shown: Json) -> Self:
        """From the response of /api/show."""
        modelfile, info = shown["modelfile"], shown.get("model_info") or {}
        parameters = sorted(
            " ".join(line.split(None, 1)) for line in shown.get("parameters", "").splitlines()
        )
        behaviour = [
            *(shown.get(part) for part in ("template", "system", "messages")),
            re.findall(r"^(?:RENDERER|PARSER) .*", modelfile, re.MULTILINE),
            [line for line in parameters if not line.startswith("num_")],
        ]
        weights = ServedWeights(
            digests=tuple(re.findall(r"^(?:FROM|ADAPTER) .*sha256[-:]([0-9a-f]+)", modelfile, re.MULTILINE)),
            template=canonical_json(behaviour),
            precision=(shown.get("details") or {}).get("quantization_level") or "unknown",
            max_context=info.get(f"{info.get('general.architecture')}.context_length"),
        )
        return cls(weights, [json.loads(line[5:]) for line in parameters if line.startswith('stop "')])

    def native_body(self, body: JsonObject, context: int) -> JsonObject:
        """A chat-completion body in Ollama's form. Messages and unknown fields pass as they are."""
        rest = dict(body)
        options = {name: rest.pop(name) for name in _OPTIONS if name in rest}
        if "stop" in options:
            options["stop"] = [*self.stops, *options["stop"]]
        options["num_predict"] = rest.pop("max_tokens", None) or rest.pop("max_completion_tokens")
        rest.pop("repetition_penalty", None)
        native: JsonObject = {"options": options, "stream": False}
        if wanted := rest.pop("response_format", None):
            native["format"] = wanted["json_schema"]["schema"]
        native |= _thinking(rest)
        whole = {"truncate": False, "shift": False, "options": {"num_ctx": context}}
        return merged(merged(native, rest), whole)


async def show(connection: Connection) -> OllamaModel:
    model = connection.config.model
    shown = await connection.look_up("/api/show", OllamaModel.shown, {"model": model})
    if not isinstance(shown, ErrorResponse):
        return shown
    if shown.status == 404:
        raise EngineDownError(
            f"{connection.name} has no model {model!r} ({shown.message}). "
            f"See `ollama list`, or run `ollama pull {model}`."
        )
    raise connection.failure(shown)


def as_chat_completion(response: Json, *, has_schema: bool) -> JsonObject:
    message = response["message"]
    if not response["done"]:
        raise BrokenOffError("it is not marked as done.")
    choice = {
        "message": message | {"reasoning": message.get("thinking")},
        "finish_reason": response.get("done_reason"),
        "logprobs": {"content": response.get("logprobs")},
    }
    # Under a schema, Ollama up to 0.34.3 answers in a second pass, and counts the reasoning as its prompt.
    is_second_pass = has_schema and message.get("thinking") and message.get("content")
    usage = {
        "prompt_tokens": None if is_second_pass else response.get("prompt_eval_count"),
        "completion_tokens": response.get("eval_count"),
    }
    return {**response, "choices": [choice], "usage": usage}


def _thinking(body: JsonObject) -> JsonObject:
    """Take out what the body says of thinking. Ollama has one field for that, and would ignore the rest."""
    arguments = dict(body.pop("chat_template_kwargs", {}))
    think = arguments.pop("enable_thinking", None)
    effort = body.pop("reasoning_effort", arguments.pop("reasoning_effort", None))
    if effort and think is not False:
        think = effort != "none" and effort
    if arguments:
        raise EngineDownError(
            f"Ollama cannot pass {min(arguments)} to a template. Remove it from the entry's `template_args`."
        )
    budgets = [body.pop(name) for name in BUDGET_FIELDS if name in body]
    if budgets and think is not False:
        raise NoBudgetError(f"Ollama has no thinking budget. {BUDGET_REMEDY}")
    return {} if think is None else {"think": think}
