"""Episodes that were recorded with real tools: learning the tools from them, and measuring an emulator."""
