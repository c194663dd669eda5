"""Release 1's llama.cpp engine gave sliding-window models wrong logits after it reused a prompt.

Those models now have a `revision` in their fingerprint's recipe. This module says which they are, from
the weights or, as far as that is possible, from a store alone.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from toolemu_local.models.gguf_header import read_header
from toolemu_local.models.identity import ResolvedModel

MENDED_REVISION = 2

# These say what the llama.cpp of release 1 did, so they do not follow later versions.
_ALWAYS_WINDOWED = {"gemma2", "exaone-moe"}
_NEVER_AFFECTED = {"phi3", "lfm2", "lfm3", "deepseek4", "deepseek41", "inkling2"}
"""llama.cpp ignores Phi's window. The others have recurrent layers too, and so reused nothing."""
_PLAIN_PACKAGED_REPOSITORIES = (
    "hf:Qwen/Qwen3-4B-GGUF/",
    "hf:Qwen/Qwen3-8B-GGUF/",
    "hf:Qwen/Qwen3-32B-GGUF/",
    "hf:TheBloke/vicuna-7B-v1.5-16K-GGUF/",
    "hf:TheBloke/vicuna-13B-v1.5-16K-GGUF/",
    "hf:bartowski/Meta-Llama-3.1-8B-Instruct-GGUF/",
    "hf:bartowski/Llama-3.3-70B-Instruct-GGUF/",
)


def is_affected(gguf: Path) -> bool:
    header = read_header(gguf)
    architecture = header.fields.get("general.architecture")
    window = header.of_model("attention.sliding_window")
    if architecture == "llama4":
        return bool(window != 0)
    if architecture == "exaone4":
        return bool(header.of_model("block_count") == 64)
    return architecture in _ALWAYS_WINDOWED or (bool(window) and architecture not in _NEVER_AFFECTED)


def mends(new: ResolvedModel, old: ResolvedModel) -> bool:
    """Whether the two differ only in that `new` ran on the mended engine."""
    mended = old.details.get("recipe", {}) | {"revision": MENDED_REVISION}
    return new.fingerprint != old.fingerprint and new.details.get("recipe") == mended


def fault_warnings(
    models: Iterable[ResolvedModel], stored: Callable[[], Iterable[ResolvedModel]]
) -> Iterator[str]:
    """For those whose replies are, or may be, tainted. `stored` reads all the models of their store.

    Release 1 recorded no architecture. A later record of the same weights tells, and so do some sources.
    """
    for model in {(model.reference, model.fingerprint): model for model in models}.values():
        if model.engine != "llamacpp" or "sliding_window" in model.details or _is_known_plain(model):
            continue
        told = {
            other.details.get("sliding_window") for other in stored() if _weights(other) == _weights(model)
        }
        if True in told:
            yield (
                f"Do not trust the replies of {model.reference}: it has sliding-window layers, for which "
                "release 1's llama.cpp engine computed wrong ones. Run it again with its weights."
            )
        elif False not in told:
            yield (
                f"The replies of {model.reference} come from release 1's llama.cpp engine, which computed "
                "wrong ones for models with sliding-window layers, such as Gemma, gpt-oss and Llama 4. The "
                "store does not say whether this model has any. Run it once with its weights to settle that: "
                "a model without such layers keeps its replies."
            )


def _is_known_plain(model: ResolvedModel) -> bool:
    """Release 1's packaged models have no windows, nor has anything that its converter wrote."""
    source, path = model.details.get("source", ""), Path(model.details.get("path", ""))
    converted = path.parent.name == "converted" and not source.lower().endswith(".gguf")
    return converted or source.startswith(_PLAIN_PACKAGED_REPOSITORIES)


def _weights(model: ResolvedModel) -> object:
    return model.details.get("recipe", {}).get("weights")
