"""One reply in the making: reasoning first, and only then the schema and the stop strings."""

import codecs
from typing import Literal

import numpy as np

from toolemu_local.calls import LOGPROB_TAIL, Reply, Request, TokenChoice, ToolCall
from toolemu_local.engines.formats.families import THINK
from toolemu_local.engines.formats.hermes_llama import read_tool_calls, split_think
from toolemu_local.engines.formats.reasoning import cut_at_stop
from toolemu_local.engines.inprocess.backend import Logits
from toolemu_local.engines.inprocess.grammar import Grammar
from toolemu_local.engines.inprocess.prompts import Prompt
from toolemu_local.engines.inprocess.sampling import Sampler, top_logprobs
from toolemu_local.engines.inprocess.vocabulary import Vocabulary
from toolemu_local.engines.protocol import EngineError


class Generation:
    """Takes logits and gives tokens until `finish` is set. It knows nothing of slots or batches."""

    def __init__(
        self, request: Request, prompt: Prompt, vocabulary: Vocabulary, grammar: Grammar | None
    ) -> None:
        self.prompt = prompt
        self.pending: list[int] = []
        """The tokens that the model must read before the next `advance`."""
        self.finish: Literal["stop", "length"] | None = None
        self._settings = request.sampling
        self._vocabulary = vocabulary
        self._grammar = grammar
        self._sampler = Sampler(request.sampling, prompt.tokens.tolist())
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._text = ""
        self._count = 0
        self._choices: list[tuple[str, dict[str, float]]] = []
        self._json_start: int | None = None
        """Where in the text the schema took over."""
        if grammar and prompt.thinking == "no":
            self._json_start = 0
            self._add_forced(grammar)

    def advance(self, logits: Logits) -> None:
        self.pending = []
        logits = logits[: len(self._vocabulary.pieces)]
        if self._grammar is None:
            self._add(*self._choose(logits))
        elif self._json_start is not None:
            self._add_json(self._grammar, *self._choose(np.where(self._grammar.allowed(), logits, -np.inf)))
        elif self.prompt.thinking == "possible" and self._count == 0:
            self._think_or_answer(self._grammar, logits)
        else:
            self._think(self._grammar, logits)

    def reply(self) -> Reply:
        assert self.finish is not None
        reasoning, whole_answer = self._split()
        answer = cut_at_stop(whole_answer, self._settings.stop)
        logprobs = self._last_choices(len(self._text) - len(whole_answer) + len(answer))
        calls: tuple[ToolCall, ...] = ()
        if self.prompt.tool_form:
            answer, calls = read_tool_calls(answer, self.prompt.tool_form)
        return Reply(
            text=answer,
            finish=self.finish,
            reasoning=reasoning,
            tool_calls=calls or None,
            prompt_tokens=len(self.prompt.tokens),
            generated_tokens=self._count,
            logprobs=logprobs if self._settings.logprobs else None,
        )

    def _think_or_answer(self, grammar: Grammar, logits: Logits) -> None:
        """The first token of a model that may think: it opens either a think block or the JSON."""
        opening = self._vocabulary.encode_continuation(THINK.open)
        allowed = grammar.allowed()
        allowed[opening[0]] = True
        token, top = self._choose(np.where(allowed, logits, -np.inf))
        if token == opening[0]:
            self._add(token, top)
            self._add_all(opening[1:])
        else:
            self._json_start = 0
            self._add_json(grammar, token, top)

    def _think(self, grammar: Grammar, logits: Logits) -> None:
        self._add(*self._choose(logits))
        if THINK.close in self._text:
            if not self._text.endswith("\n"):
                self._add_all(self._vocabulary.encode_continuation("\n\n"))
            self._json_start = len(self._text)
            self._add_forced(grammar)

    def _choose(self, logits: Logits) -> tuple[int, dict[str, float]]:
        if not np.isfinite(logits.max()):
            raise EngineError(
                "The model gave no usable logits. Its weights may be damaged, or its dtype too narrow."
            )
        wanted = self._settings.logprobs
        return self._sampler.choose(logits), top_logprobs(
            logits, wanted, self._vocabulary.pieces
        ) if wanted else {}

    def _add_json(self, grammar: Grammar, token: int, top: dict[str, float]) -> None:
        grammar.accept(token)
        self._add(token, top, last=grammar.complete)
        self._add_forced(grammar)

    def _add_forced(self, grammar: Grammar) -> None:
        for token in [] if self.finish else grammar.forced():
            grammar.accept(token)
            self._add(token, {}, last=grammar.complete)

    def _add_all(self, tokens: list[int]) -> None:
        for token in tokens:
            self._add(token, {})

    def _add(self, token: int, top: dict[str, float], *, last: bool = False) -> None:
        if self.finish:
            return
        self._count += 1
        if token in self._vocabulary.endings:
            self.finish = "stop"
            return
        text = self._decoder.decode(self._vocabulary.pieces[token])
        self._text += text
        self._choices.append((text, top))
        self._sampler.record(token)
        self.pending.append(token)
        if last or self._at_stop_string():
            self.finish = "stop"
        elif self._count >= self._settings.max_tokens:
            self.finish = "length"

    def _at_stop_string(self) -> bool:
        stops = [stop for stop in self._settings.stop if stop and stop in self._text]
        return any(stop in self._split()[1] for stop in stops)

    def _split(self) -> tuple[str | None, str]:
        reasoning, answer = split_think(self._text[: self._json_start], opened=self.prompt.thinking == "open")
        return reasoning, answer if self._json_start is None else self._text[self._json_start :]

    def _last_choices(self, end: int) -> tuple[TokenChoice, ...]:
        """The last tokens of the text up to `end`, where a stop string may have cut it."""
        kept, position = [], 0
        for text, top in self._choices:
            if position < end:
                kept.append((text[: end - position], top))
            position += len(text)
        return tuple(TokenChoice(text=text, top=top) for text, top in kept[-LOGPROB_TAIL:])
