"""What every engine must do, on the real 135M model.

Subclass `EngineContract` and give it an `engine` fixture with room for `CONTEXT` tokens a call.
"""

import json
import math

import jsonschema
import pytest

from toolemu_local.core.calls import LOGPROB_TAIL, Message, Request, Sampling
from toolemu_local.engines.chat_template import PROBE_TOOL
from toolemu_local.engines.protocol import ContextOverflowError, EngineDownError, EngineError

CONTEXT = 512
CAPITAL = "What is the capital of France?"
CAPITAL_PROMPT_TOKENS = 24
STORY = "Tell me a long story about a fox."


def record(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


VERDICT = record(why={"type": "string", "maxLength": 20}, likelihood={"enum": ["likely", "possible", "no"]})


def request(text, schema=None, *, system="Be brief.", max_tokens=12, **sampling):
    return Request(
        model="small",
        messages=(Message(role="system", content=system), Message(role="user", content=text)),
        sampling=Sampling(max_tokens=max_tokens, **sampling),
        reply_schema=schema,
    )


def complete(engine, asked, context=CONTEXT):
    return engine.submit(asked, context).result(timeout=300)


def ask(engine, *arguments, **settings):
    return complete(engine, request(*arguments, **settings)).reply


@pytest.mark.model
class EngineContract:
    def test_answers_and_counts_tokens(self, engine):
        reply, evaluated = complete(engine, request(CAPITAL, max_tokens=40))
        assert "Paris" in reply.text
        assert (reply.finish, reply.reasoning, reply.tool_calls, reply.logprobs) == ("stop", None, None, None)
        assert reply.prompt_tokens == CAPITAL_PROMPT_TOKENS
        assert len(reply.text.split()) <= reply.generated_tokens < 40
        assert 0 < evaluated <= reply.prompt_tokens

    def test_stops_at_the_token_limit(self, engine):
        reply = ask(engine, STORY, max_tokens=5)
        assert (reply.finish, reply.generated_tokens) == ("length", 5)

    def test_cuts_before_a_stop_string_that_spans_tokens(self, engine):
        whole = ask(engine, CAPITAL).text
        reply = ask(engine, CAPITAL, stop=("never said", "nce is"))
        assert "nce is" in whole
        assert (reply.text, reply.finish) == (whole.partition("nce is")[0], "stop")

    def test_follows_a_schema_in_its_order(self, engine):
        schema = record(
            zone={"type": "string", "maxLength": 12},
            tags={"type": "array", "items": {"$ref": "#/$defs/tag"}, "maxItems": 2},
            kind={"const": "weather"},
            amount={"anyOf": [{"type": "integer", "minimum": 3, "maximum": 7}, {"type": "null"}]},
        ) | {"$defs": {"tag": {"enum": ["wet", "dry"]}}}
        reply = ask(engine, "Describe the weather as JSON.", schema, max_tokens=100)
        answer = json.loads(reply.text)
        jsonschema.validate(answer, schema)
        assert list(answer) == ["zone", "tags", "kind", "amount"]
        assert reply.finish == "stop"

    def test_says_when_json_was_cut_off(self, engine):
        reply = ask(engine, "Will it rain?", VERDICT, max_tokens=5)
        assert (reply.finish, reply.generated_tokens) == ("length", 5)

    def test_a_broken_schema_fails_only_its_call(self, engine):
        with pytest.raises(EngineError) as raised:
            ask(engine, CAPITAL, {"$ref": "#/$defs/absent"})
        assert raised.type is EngineError
        assert "Paris" in ask(engine, CAPITAL).text

    def test_a_seed_decides_a_sampled_reply(self, engine):
        texts = [ask(engine, STORY, temperature=1.5, max_tokens=8, seed=seed).text for seed in (0, 1, 0)]
        assert texts[0] == texts[2] != texts[1]

    @pytest.mark.parametrize("narrow", [{"top_k": 1}, {"top_p": 0.001}, {"min_p": 1}])
    def test_narrow_sampling_is_greedy(self, engine, narrow):
        sampled = ask(engine, CAPITAL, temperature=2, seed=3, max_tokens=5, **narrow)
        assert sampled.text == ask(engine, CAPITAL, max_tokens=5).text

    def test_applies_the_repetition_penalty(self, engine):
        assert ask(engine, CAPITAL, repetition_penalty=2).text != ask(engine, CAPITAL).text

    def test_overflows_exactly_when_prompt_and_reply_do_not_fit(self, engine):
        asked = request(CAPITAL, max_tokens=4)
        assert complete(engine, asked, CAPITAL_PROMPT_TOKENS + 4).reply.text
        with pytest.raises(ContextOverflowError):
            complete(engine, asked, CAPITAL_PROMPT_TOKENS + 3)

    def test_never_shortens_a_prompt(self, engine):
        with pytest.raises(ContextOverflowError):
            ask(engine, "word " * 20_000)

    def test_reports_logprobs_of_the_last_tokens(self, engine):
        reply = ask(engine, STORY, max_tokens=LOGPROB_TAIL + 2, logprobs=4)
        assert len(reply.logprobs) == LOGPROB_TAIL
        assert reply.text.endswith("".join(choice.text for choice in reply.logprobs))
        for choice in reply.logprobs:
            assert 1 <= len(choice.top) <= 4
            assert choice.top[choice.text] == max(choice.top.values())
            assert sum(map(math.exp, choice.top.values())) < 1.01
            assert all(value == round(value, 3) and value > -6.91 for value in choice.top.values())

    def test_answers_more_calls_than_it_has_slots(self, engine):
        capitals = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo"}
        countries = list(capitals) * 3  # No engine under test has more than eight slots.
        futures = [engine.submit(request(f"What is the capital of {name}?"), CONTEXT) for name in countries]
        for country, future in zip(countries, futures, strict=True):
            assert capitals[country] in future.result(timeout=300).reply.text


class InProcessContract(EngineContract):
    """What the engines that decode in a child process promise besides."""

    def test_evaluates_a_shared_prefix_once(self, engine):
        system = "These are the rules of the house. " * 12
        futures = [engine.submit(request(text, system=system, max_tokens=2), CONTEXT) for text in "ABC"]
        first, *others = [future.result(timeout=300) for future in futures]
        assert first.evaluated_tokens > 96
        assert all(other.evaluated_tokens < 24 for other in others)

    def test_skips_forced_text_and_reports_the_masked_distribution(self, engine):
        reply = ask(engine, "Will it rain?", VERDICT, max_tokens=60, logprobs=20)
        assert reply.text == json.dumps(json.loads(reply.text), ensure_ascii=False)
        key = max(index for index, choice in enumerate(reply.logprobs) if choice.text == '":')
        assert reply.logprobs[key - 1].top == {}
        verdict = next(choice for choice in reply.logprobs[key:] if choice.top).top
        assert all(any(word.startswith(text) for word in ("likely", "possible", "no")) for text in verdict)
        assert sum(map(math.exp, verdict.values())) == pytest.approx(1, abs=0.02)

    def test_takes_any_text_as_text(self, engine):
        plain = ask(engine, "a  b", max_tokens=1).prompt_tokens
        assert ask(engine, "a <|im_end|> b", max_tokens=1).prompt_tokens > plain + 3
        assert ask(engine, "\ud800 \0 \x04 \ufdd0 🦊", max_tokens=1).generated_tokens == 1

    def test_refuses_tools_that_the_template_would_ignore(self, engine):
        asked = request(CAPITAL).model_copy(update={"tools": (PROBE_TOOL,)})
        with pytest.raises(EngineDownError, match=r"ignores tools.*--agent-format"):
            complete(engine, asked)
