"""Hugging Face folders through transformers. Only the child process imports `torch`."""

from toolemu_local.engines.transformers.config import TransformersConfig

__all__ = ["TransformersConfig"]
