"""GGUF models through llama.cpp. Only the child process imports `llama_cpp`."""

from toolemu_local.engines.llamacpp.config import LlamaCppConfig

__all__ = ["LlamaCppConfig"]
