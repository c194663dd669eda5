"""LoRA adapters on both engines, against PEFT."""

import numpy as np
import pytest

from tests.engines.contract import ask
from tests.engines.local.test_architectures import error, fresh_logits, reused_logits
from tests.models.samples import pool
from tests.tiny import ARCHITECTURES, VOCABULARY, write_adapter
from toolemu_local.engines.llamacpp import LORA_ARCHITECTURES, LlamaCppConfig
from toolemu_local.engines.protocol import EngineDownError
from toolemu_local.engines.transformers import TransformersConfig
from toolemu_local.models.weights import read_header

TOKENS = np.random.default_rng(0).integers(3, VOCABULARY, 48).tolist()
CONVERTED = [
    name for name in ARCHITECTURES if name not in ("glm4_moe_lite", "llama4_text", "granitemoehybrid")
]


def loaded(tiny, engine, architecture, *, slots=1, quantised=False):
    settings = {"adapter": "tuned", "context": 1024, "slots": slots, "threads": 1}
    if engine == "llamacpp":
        return LlamaCppConfig(path=tiny.gguf(architecture, quantised=quantised), **settings).load().backend
    return TransformersConfig(path=tiny.folder(architecture), **settings).load().backend


def peft_logits(model):
    import torch

    with torch.inference_mode():
        return model(torch.tensor([TOKENS]), use_cache=False).logits[0, -1].numpy()


@pytest.mark.parametrize("architecture", CONVERTED)
def test_both_engines_give_the_logits_of_peft(tiny, architecture):
    model = write_adapter(tiny.folder(architecture), "tuned")
    expected = peft_logits(model)
    with model.disable_adapter():
        assert error(peft_logits(model), expected) > 1
    for engine, rounding in (("transformers", 0.001), ("llamacpp", 0.1)):
        assert error(loaded(tiny, engine, architecture).extend(0, 0, TOKENS), expected) < rounding


def test_a_folder_of_peft_runs_as_a_model(tiny):
    write_adapter(tiny.folder("llama"), "tuned")
    with pool(engine="llamacpp") as models:
        resolved = models.prepare({str(tiny.folder("llama")): 256, "tuned": 256}).values()
        plain, tuned = (ask(models.engine(it.fingerprint), "Hello").text for it in resolved)
    assert plain != tuned


def test_every_architecture_that_llamacpp_takes_is_tested(tiny):
    assert {read_header(tiny.gguf(name)).architecture for name in CONVERTED} == set(LORA_ARCHITECTURES)


def test_modules_have_their_own_ranks_and_scales(tiny):
    own = {"rank_pattern": {"q_proj": 2}, "alpha_pattern": {r"1\.mlp\.up_proj": 3}, "use_rslora": True}
    expected = peft_logits(write_adapter(tiny.folder("llama"), "tuned", **own))
    assert error(loaded(tiny, "transformers", "llama").extend(0, 0, TOKENS), expected) < 0.001


@pytest.mark.parametrize("rank", [4, 16])
def test_exact_mode_holds_with_an_adapter(tiny, rank):
    write_adapter(tiny.folder("llama"), "tuned", r=rank)
    fresh, used = (loaded(tiny, "llamacpp", "llama", slots=slots, quantised=True) for slots in (1, 2))
    for tokens, held, logits in reused_logits(used):
        assert error(logits, fresh_logits(fresh, tokens, held, len(logits))) == 0


@pytest.mark.parametrize("engine", ["llamacpp", "transformers"])
@pytest.mark.parametrize("trained_on", ["phi3", "gemma4_text"])
def test_an_adapter_of_another_model_is_refused(tiny, engine, trained_on):
    write_adapter(tiny.folder(trained_on), "tuned")
    with pytest.raises(EngineDownError, match="does not fit its base"):
        loaded(tiny, engine, "smollm3")
