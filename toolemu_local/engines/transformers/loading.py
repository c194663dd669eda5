"""Load a Hugging Face folder: its weights, its tokenizer and its chat template."""

from pickle import UnpicklingError
from typing import Any

import torch
import transformers
from llguidance.hf import from_tokenizer

from toolemu_local.engines.inprocess.backend import LoadedModel, context_notes
from toolemu_local.engines.inprocess.prompts import Prompter
from toolemu_local.engines.inprocess.vocabulary import Vocabulary, looks_special
from toolemu_local.engines.protocol import EngineDownError
from toolemu_local.engines.transformers.backend import TransformersBackend, layer_types
from toolemu_local.engines.transformers.config import TransformersConfig


def load(config: TransformersConfig) -> LoadedModel:
    if not (config.folder / "config.json").is_file():
        raise EngineDownError(f"{config.folder} is not a Hugging Face model folder: it has no config.json.")
    torch.set_num_threads(config.threads or 1)
    device = _choose_device(config.device)
    try:
        # A model that cannot be run is refused before its weights are read.
        layer_types(transformers.AutoConfig.from_pretrained(config.folder, **_local(config)))
        tokenizer = transformers.AutoTokenizer.from_pretrained(config.folder, **_local(config))
        model = _open_model(config, device)
    except UnpicklingError as error:
        raise EngineDownError(f"{config.folder} is damaged, or holds more than weights.") from error
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            cause = "it has code of its own. To run that, set `trust_remote_code: true` in models.yaml."
        raise EngineDownError(f"transformers cannot load {config.folder}: {cause}") from error
    text_config = model.config.get_text_config()
    templates = config.chat_template or tokenizer.chat_template
    if not isinstance(templates, dict):
        templates = {"default": templates}
    vocabulary = read_vocabulary(tokenizer, text_config.vocab_size, model.generation_config.eos_token_id)
    prompter = Prompter(
        vocabulary,
        templates.get("default"),
        templates.get("tool_use"),
        thinking=config.thinking,
        arguments=config.template_args,
    )
    notes = context_notes(config.context, getattr(text_config, "max_position_embeddings", config.context))
    return LoadedModel(TransformersBackend(model, config.slots, config.context), prompter, notes)


def read_vocabulary(tokenizer: Any, size: int, endings: int | list[int] | None) -> Vocabulary:
    """`size` and `endings` are the model's: it may have more logits, and more endings, than its tokenizer."""
    all_endings = {tokenizer.eos_token_id, *(endings if isinstance(endings, list) else [endings])} - {None}
    decoder = from_tokenizer(tokenizer, eos_token=sorted(all_endings), slices=[])
    pieces = [decoder.decode_bytes([token]) for token in range(min(size, decoder.vocab_size))]
    special = {token for token, piece in enumerate(pieces) if not piece}
    for token, added in tokenizer.added_tokens_decoder.items():
        if token < len(pieces) and (added.special or looks_special(added.content.encode())):
            pieces[token] = added.content.encode()
            special.add(token)
    return Vocabulary(
        pieces=pieces,
        special=frozenset(special),
        endings=frozenset(all_endings),
        bos=tokenizer.bos_token_id,
        eos=tokenizer.eos_token_id,
        adds_bos=tokenizer.encode("")[:1] == [tokenizer.bos_token_id],
        tokenize=lambda text: tokenizer.encode(text, add_special_tokens=False),
    )


def _local(config: TransformersConfig) -> dict[str, Any]:
    return {"local_files_only": True, "trust_remote_code": config.trust_remote_code}


def _open_model(config: TransformersConfig, device: str) -> Any:
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        config.folder,
        dtype=getattr(torch, config.dtype),
        device_map="auto" if device == "cuda" else device,
        use_safetensors=not config.pytorch_weights,
        weights_only=True,
        output_loading_info=True,
        **_local(config),
    )
    if missing := report["missing_keys"]:  # transformers would fill them with random numbers.
        raise EngineDownError(f"{config.folder} has no weights for {min(missing)}. Download it again.")
    return model


def _choose_device(wanted: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [device for device, available in present.items() if available]
    if wanted == "auto":
        return usable[0]
    if wanted.partition(":")[0] not in usable:
        raise EngineDownError(
            f"torch {torch.__version__} cannot use the device {wanted!r}, only {', '.join(usable)}."
        )
    return wanted
