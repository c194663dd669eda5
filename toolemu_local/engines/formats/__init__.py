"""How model families mark their reasoning, their answers and their calls.

The readers are ours. transformers' `parse_response` must be told the family, raises on a broken call or on
a closing mark in an argument, and drops the last argument of a call that was cut off. llama.cpp's parser
is outside its C API. Neither is in the base install, which reads servers' replies.
"""
