"""The child process of LlamaCppEngine."""

from toolemu_local.core.records import JsonObject
from toolemu_local.engines.inprocess.backend import LoadedModel
from toolemu_local.engines.inprocess.worker import serve
from toolemu_local.engines.llamacpp.config import LlamaCppConfig


def _load(settings: JsonObject) -> LoadedModel:
    from toolemu_local.engines.llamacpp.loading import load

    return load(LlamaCppConfig.model_validate(settings))


if __name__ == "__main__":
    serve(_load, "llamacpp")
