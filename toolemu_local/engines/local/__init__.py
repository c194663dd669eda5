"""What the llama.cpp and transformers engines share: everything but the model's arithmetic."""
