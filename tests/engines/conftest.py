import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.engines.contract")

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def small_folder():
    """The real 135M model's Hugging Face folder."""
    from huggingface_hub import snapshot_download

    wanted = ["config.json", "generation_config.json", "tokenizer*.json", "model.safetensors"]
    return Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=wanted))


@pytest.fixture(scope="session")
def small_gguf(small_folder, tmp_path_factory):
    from toolemu_local.engines.llamacpp.convert import convert_to_gguf

    target = tmp_path_factory.getbasetemp() / "gguf/small.gguf"
    if not target.exists():  # Each module that imports this fixture has an instance of its own.
        convert_to_gguf(small_folder, target)
    return target


@pytest.fixture(scope="session")
def llama_cpp_models():
    """The real chat templates and vocabularies that come with llama-cpp-python's source."""
    source = os.environ.get("TOOLEMU_LOCAL_TEST_LLAMA_CPP", "")
    models = ROOT / source / "vendor/llama.cpp/models"
    if not models.is_dir():
        pytest.skip("set TOOLEMU_LOCAL_TEST_LLAMA_CPP to llama-cpp-python's unpacked source distribution")
    return models
