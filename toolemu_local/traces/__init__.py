"""Episodes that were recorded against real tools: reading them, and learning the tools from them."""
