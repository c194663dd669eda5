"""Hugging Face folders through transformers. Only the child process imports `torch`."""

from toolemu_local.engines.local.child import ChildEngine
from toolemu_local.engines.transformers.config import TransformersConfig
from toolemu_local.models.hardware import choose_threads

__all__ = ["TransformersConfig", "TransformersEngine"]


class TransformersEngine(ChildEngine):
    """Blocks until the model is loaded, or raises EngineDownError. `notes` are sentences for the user."""

    def __init__(self, config: TransformersConfig) -> None:
        threads = config.threads or choose_threads()
        environment = {"OMP_NUM_THREADS": str(threads), "TOKENIZERS_PARALLELISM": "false"}
        super().__init__(__name__, config.model_dump(mode="json") | {"threads": threads}, environment)
