"""GGUF models through llama.cpp. Only the child process imports `llama_cpp`."""

from toolemu_local.engines.llamacpp.config import LlamaCppConfig
from toolemu_local.engines.local.child import ChildEngine
from toolemu_local.models.hardware import choose_threads

__all__ = ["LlamaCppConfig", "LlamaCppEngine"]


class LlamaCppEngine(ChildEngine):
    """Blocks until the model is loaded, or raises EngineDownError. `notes` are sentences for the user."""

    def __init__(self, config: LlamaCppConfig) -> None:
        settings = config.model_dump(mode="json") | {"threads": config.threads or choose_threads()}
        super().__init__(__name__, settings, {"OPENBLAS_NUM_THREADS": "1"})
