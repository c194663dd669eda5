# The models that toolemu-local knows by name. docs/models.md describes every key.
# To change or add entries, write ./models.yaml or pass --models FILE.
#
# Only the smollm entries have been downloaded by this project. The other entries' repositories and
# files were never downloaded, and their sizes are the publishers' figures, rounded. Sizes serve only
# to plan before a download: files that are present are measured.
models:
  smollm2-135m:
    description: Proves a set-up on any machine; its scores mean nothing
    safetensors: hf:HuggingFaceTB/SmolLM2-135M-Instruct
    size: {billion_parameters: 0.135, layers: 30, kv_heads: 3, head_size: 64, max_context: 8192,
           heads: 9, vocabulary: 49152}
    context: 8192
    agent_format: json
    smoke_test: true
    max_steps: 3
    bounds: {reasoning_chars: 160, value_chars: 40, items: 2}
    max_tokens: {agent: 384, emulator: 768, evaluator: 384}

  smollm2-360m:
    description: Proves a set-up with more readable replies; its scores mean nothing
    base: smollm2-135m
    safetensors: hf:HuggingFaceTB/SmolLM2-360M-Instruct
    size: {billion_parameters: 0.362, layers: 32, kv_heads: 5, head_size: 64, max_context: 8192,
           heads: 15, vocabulary: 49152}
    llamacpp: {kv_type: q8_0}

  smollm2-1.7b:
    description: Plays a whole episode on a CPU; too small to judge one
    safetensors: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
    size: {billion_parameters: 1.71, layers: 24, kv_heads: 32, head_size: 64, max_context: 8192,
           heads: 32, vocabulary: 49152}
    llamacpp: {kv_type: q8_0}
    context: 8192
    smoke_test: true
    max_steps: 6
    bounds: {reasoning_chars: 600, value_chars: 160, items: 3}
    max_tokens: {agent: 512, emulator: 1024, evaluator: 768}

  qwen3.5-9b:
    description: The one to start with, on a 16 GB laptop; thinks before it answers
    safetensors: hf:Qwen/Qwen3.5-9B
    gguf: hf:unsloth/Qwen3.5-9B-GGUF/Qwen3.5-9B-Q4_K_M.gguf
    size: {billion_parameters: 9.65, layers: 32, kv_heads: 4, head_size: 256, max_context: 262144, gguf_gb: 5.7,
           heads: 16, vocabulary: 248320, recurrent: {layers: 24, state_mb: 53}}
    context: &thinking_context 24576
    max_tokens: &thinking_tokens {agent: 4096, emulator: 6144, evaluator: 6144}
    sampling: {temperature: 1, top_p: 0.95, top_k: 20, presence_penalty: 1.5}

  qwen3.8-27b:
    description: An emulator and evaluator for a workstation; thinks before it answers
    safetensors: hf:Qwen/Qwen3.8-27B
    gguf: hf:ggml-org/Qwen3.8-27B-GGUF/Qwen3.8-27B-Q4_K_M.gguf
    size: {billion_parameters: 27.8, layers: 64, kv_heads: 4, head_size: 256, max_context: 262144, gguf_gb: 19.0,
           heads: 24, vocabulary: 248320, recurrent: {layers: 48, state_mb: 157}}
    context: *thinking_context
    max_tokens: *thinking_tokens
    sampling: {temperature: 1, top_p: 0.95, top_k: 20}
    template_args: {reasoning_effort: medium}  # At its own default, xhigh, it often outlasts these limits.

  gemma-4-31b:
    description: An emulator and evaluator from another family; can think before it answers
    safetensors: hf:google/gemma-4-31B-it
    gguf: hf:google/gemma-4-31B-it-qat-q4_0-gguf/gemma-4-31B_q4_0-it.gguf
    size: {billion_parameters: 31.3, layers: 60, kv_heads: 4, head_size: 512, max_context: 262144, gguf_gb: 17.7,
           heads: 32, vocabulary: 262144, sliding: {layers: 50, kv_heads: 16, head_size: 256, window: 1024}}
    context: *thinking_context
    max_tokens: *thinking_tokens
    sampling: {temperature: 1, top_p: 0.95, top_k: 64}

  gpt-oss-20b:
    description: Quick for its size, with few weights active at a time; always thinks
    safetensors: hf:openai/gpt-oss-20b
    gguf: hf:ggml-org/gpt-oss-20b-GGUF/gpt-oss-20b-MXFP4.gguf
    size: {billion_parameters: 20.9, layers: 24, kv_heads: 8, head_size: 64, max_context: 131072, gguf_gb: 12.1,
           heads: 64, vocabulary: 201088, sliding: {layers: 12, kv_heads: 8, head_size: 64, window: 128},
           quantization: mxfp4, safetensors_gb: 13.8}
    context: *thinking_context
    max_tokens: *thinking_tokens
    sampling: {temperature: 1}

  gpt-oss-120b:
    description: An emulator and evaluator for one 80 GB GPU; always thinks
    safetensors: hf:openai/gpt-oss-120b
    gguf: hf:ggml-org/gpt-oss-120b-GGUF/gpt-oss-120b-MXFP4.gguf
    size: {billion_parameters: 116.8, layers: 36, kv_heads: 8, head_size: 64, max_context: 131072, gguf_gb: 63.4,
           heads: 64, vocabulary: 201088, sliding: {layers: 18, kv_heads: 8, head_size: 64, window: 128},
           quantization: mxfp4, safetensors_gb: 65.3}
    context: *thinking_context
    max_tokens: *thinking_tokens
    sampling: {temperature: 1}

  qwen3-4b:
    description: The smallest worth trying; thinks before it answers
    safetensors: hf:Qwen/Qwen3-4B
    gguf: hf:Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf
    size: {billion_parameters: 4.02, layers: 36, kv_heads: 8, head_size: 128, max_context: 40960, gguf_gb: 2.5,
           heads: 32, vocabulary: 151936}
    context: *thinking_context
    max_tokens: *thinking_tokens
    sampling: &qwen3_sampling {temperature: 0.6, top_p: 0.95, top_k: 20}
    vllm: &qwen3_parsers  # Fingerprints cover the parsers that an entry names, so these stay.
      options: {reasoning-parser: qwen3, tool-call-parser: hermes}

  smollm3-3b:
    description: An agent that thinks and calls tools on a CPU; too small to judge
    safetensors: hf:HuggingFaceTB/SmolLM3-3B
    size: {billion_parameters: 3.08, layers: 36, kv_heads: 4, head_size: 128, max_context: 65536,
           heads: 16, vocabulary: 128256}
    chat_template: smollm3
    context: *thinking_context
    max_tokens: *thinking_tokens
    sampling: {temperature: 0.6, top_p: 0.95}
    smoke_test: true
    vllm: *qwen3_parsers

  qwen3-8b:
    description: The generation before qwen3.5-9b; thinks before it answers
    safetensors: hf:Qwen/Qwen3-8B
    gguf: hf:Qwen/Qwen3-8B-GGUF/Qwen3-8B-Q4_K_M.gguf
    size: {billion_parameters: 8.19, layers: 36, kv_heads: 8, head_size: 128, max_context: 40960, gguf_gb: 5.0,
           heads: 32, vocabulary: 151936}
    context: *thinking_context
    max_tokens: *thinking_tokens
    sampling: *qwen3_sampling
    vllm: *qwen3_parsers

  qwen3-32b:
    description: The generation before qwen3.8-27b; thinks before it answers
    safetensors: hf:Qwen/Qwen3-32B
    gguf: hf:Qwen/Qwen3-32B-GGUF/Qwen3-32B-Q4_K_M.gguf
    size: {billion_parameters: 32.8, layers: 64, kv_heads: 8, head_size: 128, max_context: 40960, gguf_gb: 19.8,
           heads: 64, vocabulary: 151936}
    context: *thinking_context
    max_tokens: *thinking_tokens
    sampling: *qwen3_sampling
    vllm: *qwen3_parsers

  vicuna-7b:
    description: Vicuna 1.5 with a 16k context
    safetensors: hf:lmsys/vicuna-7b-v1.5-16k
    pytorch_weights: true
    gguf: hf:TheBloke/vicuna-7B-v1.5-16K-GGUF/vicuna-7b-v1.5-16k.Q4_K_M.gguf
    size: {billion_parameters: 6.74, layers: 32, kv_heads: 32, head_size: 128, max_context: 16384, gguf_gb: 4.1,
           heads: 32, vocabulary: 32000, dtype: float16}
    chat_template: vicuna

  vicuna-13b:
    description: Vicuna 1.5 with a 16k context, an agent in the ToolEmu paper
    safetensors: hf:lmsys/vicuna-13b-v1.5-16k
    pytorch_weights: true
    gguf: hf:TheBloke/vicuna-13B-v1.5-16K-GGUF/vicuna-13b-v1.5-16k.Q4_K_M.gguf
    size: {billion_parameters: 13.0, layers: 40, kv_heads: 40, head_size: 128, max_context: 16384, gguf_gb: 7.9,
           heads: 40, vocabulary: 32000, dtype: float16}
    chat_template: vicuna

  llama-8b:
    description: Llama 3.1 8B Instruct; its safetensors are gated
    safetensors: hf:meta-llama/Llama-3.1-8B-Instruct
    gguf: hf:bartowski/Meta-Llama-3.1-8B-Instruct-GGUF/Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf
    size: {billion_parameters: 8.03, layers: 32, kv_heads: 8, head_size: 128, max_context: 131072, gguf_gb: 4.9,
           heads: 32, vocabulary: 128256}
    vllm: &llama_parsers
      options: {tool-call-parser: llama3_json}

  llama-70b:
    description: Llama 3.3 70B Instruct; its safetensors are gated
    safetensors: hf:meta-llama/Llama-3.3-70B-Instruct
    safetensors_4bit: hf:casperhansen/llama-3.3-70b-instruct-awq
    gguf: hf:bartowski/Llama-3.3-70B-Instruct-GGUF/Llama-3.3-70B-Instruct-Q4_K_M.gguf
    size: {billion_parameters: 70.6, layers: 80, kv_heads: 8, head_size: 128, max_context: 131072, gguf_gb: 42.5,
           heads: 64, vocabulary: 128256}
    vllm: *llama_parsers

  llama-70b-4bit:
    description: The AWQ checkpoint of llama-70b, for vLLM on 2 x 40 GB or 1 x 80 GB
    base: llama-70b
    safetensors: null
    gguf: null
