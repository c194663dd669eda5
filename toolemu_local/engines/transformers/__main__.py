"""The child process of TransformersEngine."""

from toolemu_local.core.records import JsonObject
from toolemu_local.engines.local.backend import LoadedModel
from toolemu_local.engines.local.worker import serve
from toolemu_local.engines.transformers.config import TransformersConfig


def _load(settings: JsonObject) -> LoadedModel:
    from toolemu_local.engines.transformers.backend import load

    return load(TransformersConfig.model_validate(settings))


if __name__ == "__main__":
    serve(_load, "transformers")
