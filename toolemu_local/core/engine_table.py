"""The engines that run local weights. A new engine is one package and one row here.

Each package offers `Settings`, its section of a models.yaml entry, and `Driver`, which extends
`models.drivers.EngineDriver`. It must import no heavy library until its engine is started.
"""

ENGINES = {
    "llamacpp": "toolemu_local.engines.llamacpp",
    "vllm": "toolemu_local.engines.vllm",
    "transformers": "toolemu_local.engines.transformers",
}
"""By name, in order of preference. One that is made for GPUs goes first where there are any."""
