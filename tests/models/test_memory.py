"""Plans against what llama.cpp really allocates, and against the shapes that today's models publish."""

import re

import pytest

from tests.models.samples import plans, write_folder, write_models
from tests.tiny import ARCHITECTURES
from toolemu_local.engines.llamacpp import LlamaCppConfig, Settings, buffer_sizes
from toolemu_local.models.catalog import packaged_entries
from toolemu_local.models.hardware import GB
from toolemu_local.models.shapes import config_cache, declared_cache, measured_shape
from toolemu_local.models.weights import folder_weights, gguf_weights

pytestmark = pytest.mark.usefixtures("machine")


def allocated(path, *, on_gpu=False, **settings):
    """The bytes of the cache and of the scratch, as llama.cpp logs them when our engine makes a context."""
    import llama_cpp

    from toolemu_local.engines.llamacpp import backend

    lines = []
    listener = llama_cpp.llama_log_callback(lambda _, text, __: lines.append(text.decode(errors="replace")))
    model = backend.open_model(path)
    llama_cpp.llama_log_set(listener, None)
    try:
        config = LlamaCppConfig(path=path, threads=1, gpu_layers=0, **settings)
        llama_cpp.llama_free(backend.LlamaCppBackend(model, config, on_gpu=on_gpu)._context)
    finally:
        llama_cpp.llama_model_free(model)
        backend.capture_log()
    sizes = re.findall(r"(\w+) buffer size = +([\d.]+) MiB", "".join(lines))
    return [
        sum(float(size) * 2**20 for kind, size in sizes if kind in kinds) for kinds in ("KV RS", "compute")
    ]


CONFIGURATIONS = [(4000, 1, {}), (16384, 3, {}), (16384, 2, {"exact": False, "kv_type": "q8_0"})]


@pytest.mark.parametrize(
    ("architecture", "context", "slots", "settings"),
    [(architecture, *configuration) for architecture in ARCHITECTURES for configuration in CONFIGURATIONS]
    + [(architecture, 4000, 2, {"kv_type": "q8_0"}) for architecture in ("llama", "gemma4_text")],
)
def test_the_plan_is_what_llamacpp_allocates(tiny, architecture, context, slots, settings):
    pytest.importorskip("llama_cpp")
    shape = measured_shape(gguf_weights(tiny.gguf(architecture)))
    cache, scratch = buffer_sizes(Settings(**settings), shape, context, on_gpu=False)
    real_cache, real_scratch = allocated(tiny.gguf(architecture), context=context, slots=slots, **settings)
    assert slots * cache == pytest.approx(real_cache, rel=0.03)
    assert slots * cache + scratch == pytest.approx(real_cache + real_scratch, rel=0.15)


def test_with_a_gpus_settings_each_slot_adds_to_the_mask(tiny):
    pytest.importorskip("llama_cpp")
    path = tiny.gguf("llama")
    one, nine = (sum(allocated(path, on_gpu=True, context=8192, slots=slots)) for slots in (1, 9))
    per_slot, _ = buffer_sizes(Settings(), measured_shape(gguf_weights(path)), 8192, on_gpu=True)
    assert 8 * per_slot == pytest.approx(nine - one, rel=0.05)


def test_gemma_fits_32_gb_in_exact_mode(machine):
    machine(32)
    (plan,) = plans("gemma-4-31b")
    assert (plan.device, plan.problem, Settings.of(packaged_entries()["gemma-4-31b"]).exact) == (
        "CPU",
        None,
        True,
    )
    assert plan.least_bytes < 25 * GB


@pytest.mark.parametrize(("memory", "most"), [(32, 22.91), (64, 51.54)])
def test_a_mac_is_planned_within_what_metal_may_use(machine, memory, most):
    machine(memory, apple=True)
    (plan,) = plans("gemma-4-31b")
    assert plan.problem is None
    assert plan.memory_bytes <= most * GB


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_config_tells_the_same_as_the_gguf_made_from_it(tiny, architecture):
    gguf, folder = (
        measured_shape(weights)
        for weights in (gguf_weights(tiny.gguf(architecture)), folder_weights(tiny.folder(architecture)))
    )
    if architecture == "llama4_text":
        assert folder.cache.size(2, 9000) == gguf.cache.size(2, 9000)  # llama.cpp fixes its window.
    else:
        assert folder.cache == gguf.cache
    assert (folder.heads, folder.vocabulary) == (gguf.heads, gguf.vocabulary)


QWEN = {"full_attention_interval": 4, "num_key_value_heads": 4, "head_dim": 256, "linear_conv_kernel_dim": 4}
QWEN |= {"linear_num_key_heads": 16, "linear_key_head_dim": 128, "linear_value_head_dim": 128}
GEMMA = {"num_key_value_heads": 16, "head_dim": 256, "num_global_key_value_heads": 4, "global_head_dim": 512}
GEMMA |= {"sliding_window": 1024, "layer_types": (["sliding_attention"] * 5 + ["full_attention"]) * 10}
GPT = {"num_key_value_heads": 8, "head_dim": 64, "sliding_window": 128}
GPT |= {"layer_types": ["sliding_attention", "full_attention"] * 18}


@pytest.mark.parametrize(
    ("name", "config", "whole", "windowed"),
    [
        ("qwen3.5-9b", QWEN | {"num_hidden_layers": 32, "linear_num_value_heads": 32}, 562, 562),
        ("qwen3.8-27b", QWEN | {"num_hidden_layers": 64, "linear_num_value_heads": 48}, 1174, 1174),
        ("gemma-4-31b", GEMMA | {"num_hidden_layers": 60}, 14080, 2480),
        ("gpt-oss-20b", GPT | {"num_hidden_layers": 24}, 768, 399),
        ("gpt-oss-120b", GPT | {"num_hidden_layers": 36}, 1152, 598),
    ],
)
def test_an_entry_declares_the_cache_of_its_published_config(name, config, whole, windowed):
    for cache in (config_cache(config), declared_cache(packaged_entries()[name].size)):
        mebibytes = [cache.size(2, 16384, beyond_window) / 2**20 for beyond_window in (None, 512)]
        assert mebibytes == pytest.approx([whole, windowed], abs=1)


def test_weights_that_are_published_quantised_count_as_they_are(machine):
    machine(512, [80])
    (plan,) = plans("gpt-oss-120b")
    assert (plan.engine, plan.precision, plan.problem) == ("vllm", "mxfp4 (bfloat16)", None)
    assert 65 * GB < plan.download_bytes < plan.least_bytes < 72 * GB
    assert plans("gpt-oss-120b", engine="transformers")[0].least_bytes > 234 * GB  # It unpacks them.


def test_gemma_fits_one_gpu_because_vllm_keeps_only_the_windows(machine):
    machine(512, [80])
    assert plans("gemma-4-31b")[0].engine == "vllm"
    write_models(**{"gemma-4-31b": {"vllm": {"options": {"max-num-batched-tokens": 16384}}}})
    assert plans("gemma-4-31b")[0].engine == "llamacpp"


def test_vllm_has_room_to_start_with_a_single_slot(machine):
    machine(512, [80])
    (plan,) = plans("qwen3.5-9b", concurrency=1)
    assert plan.memory_bytes + plan.gpu_memory_bytes - plan.least_bytes == pytest.approx(6 * GB)


def test_every_gpu_holds_a_latent_cache_whole(machine):
    folder = write_folder("m", num_hidden_layers=1000, kv_lora_rank=512, qk_rope_head_dim=64)
    cache, needs = 1000 * 576 * 2 * 4096, []
    for gpus in (1, 2):
        machine(64, [80] * gpus)
        needs.append(plans(folder, engine="vllm")[0].least_bytes)
    assert needs[1] - needs[0] == pytest.approx(cache + 2.5 * GB)
