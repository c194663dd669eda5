"""A client for Ollama, and for any server that offers OpenAI's `/v1/chat/completions`."""

from toolemu_local.engines.server.client import ServerEngine, ollama_weights
from toolemu_local.engines.server.connection import ServerConfig

__all__ = ["ServerConfig", "ServerEngine", "ollama_weights"]
