"""Load a GGUF file: its weights, its vocabulary and its chat template."""

import ctypes
from pathlib import Path

import llama_cpp

from toolemu_local.engines.inprocess.backend import LoadedModel, context_notes
from toolemu_local.engines.inprocess.prompts import Prompter
from toolemu_local.engines.inprocess.vocabulary import Vocabulary, looks_special
from toolemu_local.engines.llamacpp.backend import LlamaCppBackend
from toolemu_local.engines.llamacpp.config import LlamaCppConfig
from toolemu_local.engines.llamacpp.log import capture_log, logged_cause
from toolemu_local.engines.protocol import EngineDownError

Model = llama_cpp.llama_model_p


def load(config: LlamaCppConfig) -> LoadedModel:
    model = open_model(config.path, gpu_layers=config.gpu_layers)
    templates: tuple[str | None, str | None] = (config.chat_template, None)
    if config.chat_template is None:
        templates = (read_template(model, None), read_template(model, b"tool_use"))
    prompter = Prompter(
        read_vocabulary(model), *templates, thinking=config.thinking, arguments=config.template_args
    )
    on_gpu = config.gpu_layers != 0 and llama_cpp.llama_supports_gpu_offload()
    backend = LlamaCppBackend(model, config, on_gpu=on_gpu)
    return LoadedModel(backend, prompter, _notes(model, config, backend))


def open_model(path: Path, *, gpu_layers: int = 0, vocabulary_only: bool = False) -> Model:
    """llama.cpp finds the other parts of a split file by their names."""
    capture_log()
    llama_cpp.llama_backend_init()
    settings = llama_cpp.llama_model_default_params()
    settings.n_gpu_layers = gpu_layers
    settings.vocab_only = vocabulary_only
    model: Model | None = llama_cpp.llama_model_load_from_file(bytes(path), settings)
    if not model:
        raise EngineDownError(f"llama.cpp cannot load {path}: {logged_cause()}")
    return model


def read_vocabulary(model: Model) -> Vocabulary:
    vocab = llama_cpp.llama_model_get_vocab(model)
    assert vocab
    buffer = ctypes.create_string_buffer(16384)
    pieces, special, endings = [], set(), set()
    for token in range(llama_cpp.llama_vocab_n_tokens(vocab)):
        length = llama_cpp.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, True)
        pieces.append(ctypes.string_at(buffer, length))
        kind = llama_cpp.llama_vocab_get_attr(vocab, token)
        reserved = kind & (llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN)
        added = kind & llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
        if reserved or not length or (added and looks_special(pieces[-1])):
            special.add(token)
        if llama_cpp.llama_vocab_is_eog(vocab, token):
            endings.add(token)

    def tokenize(text: str) -> list[int]:
        data = text.encode()
        tokens = (llama_cpp.llama_token * (3 * len(data) + 3))()  # A space can take three byte tokens.
        return tokens[: llama_cpp.llama_tokenize(vocab, data, len(data), tokens, len(tokens), False, True)]

    bos, eos = llama_cpp.llama_vocab_bos(vocab), llama_cpp.llama_vocab_eos(vocab)
    return Vocabulary(
        pieces=pieces,
        special=frozenset(special),
        endings=frozenset(endings),
        bos=bos if bos >= 0 else None,
        eos=eos if eos >= 0 else None,
        adds_bos=llama_cpp.llama_vocab_get_add_bos(vocab),
        tokenize=tokenize,
    )


def read_template(model: Model, name: bytes | None) -> str | None:
    source = llama_cpp.llama_model_chat_template(model, name)
    return source.decode() if source else None


def _notes(model: Model, config: LlamaCppConfig, backend: LlamaCppBackend) -> list[str]:
    notes = context_notes(config.context, llama_cpp.llama_model_n_ctx_train(model))
    if backend.checkpoint_unit == config.context:
        notes.append(
            f"Exact mode cannot reuse prompts with a sliding window of {llama_cpp.llama_model_n_swa(model)} "
            "tokens. For speed, set `exact: false`."
        )
    return notes
