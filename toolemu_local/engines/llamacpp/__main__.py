"""The child process of LlamaCppEngine."""

from toolemu_local.core.records import JsonObject
from toolemu_local.engines.llamacpp.config import LlamaCppConfig
from toolemu_local.engines.local.backend import LoadedModel
from toolemu_local.engines.local.worker import serve


def _load(settings: JsonObject) -> LoadedModel:
    from toolemu_local.engines.llamacpp.backend import load

    return load(LlamaCppConfig.model_validate(settings))


if __name__ == "__main__":
    serve(_load, "llamacpp")
