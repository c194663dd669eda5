"""The child process of LlamaCppEngine."""

from toolemu_local.engines.inprocess.backend import LoadedModel
from toolemu_local.engines.inprocess.worker import serve
from toolemu_local.engines.llamacpp.config import LlamaCppConfig
from toolemu_local.records import JsonObject


def _load(settings: JsonObject) -> LoadedModel:
    from toolemu_local.engines.llamacpp.loading import load

    return load(LlamaCppConfig.model_validate(settings))


if __name__ == "__main__":
    serve(_load, "llamacpp")
