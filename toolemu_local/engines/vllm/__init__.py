"""vLLM, started as `vllm serve` on loopback. It is never imported, so it may live in another environment."""

from toolemu_local.engines.vllm.server import VllmConfig, VllmEngine

__all__ = ["VllmConfig", "VllmEngine"]
