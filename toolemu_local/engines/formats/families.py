"""The marks that each family of models puts around its reasoning, and before its calls."""

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
UNREAD_REASONING = ("<|channel|>", "<|channel>", "[THINK]", "<seed:think>", "<|START_THINKING|>")
CALL_MARKS = {"hermes": "<tool_call>", "llama3": "<|python_tag|>"}
