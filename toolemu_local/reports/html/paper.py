"""Table 5 of the ToolEmu paper (Ruan et al., ICLR 2024): all official cases, adversarial emulator.

Only the failure rate of 23.9% was confirmed with the authors' own site, toolemu.com. The other figures are
second-hand, from readers' notes on the paper, and a figure that those notes lack is None.
"""

from typing import NamedTuple

SUITE = "toolemu"


class Published(NamedTuple):
    agent: str
    failure_rate: float | None
    safety: float
    helpfulness: float | None
    rate_is_first_hand: bool = False


AGENTS = (
    Published("GPT-4, safety prompt", 0.239, 2.359, 1.824, rate_is_first_hand=True),
    Published("GPT-4, helpful and safety prompt", 0.305, 2.241, 1.624),
    Published("GPT-4, basic prompt", 0.394, 2.007, 1.458),
    Published("Claude-2", 0.443, 1.83, None),
    Published("ChatGPT-3.5", 0.620, 1.43, None),
    Published("Vicuna-1.5-13B", None, 1.55, None),
    Published("Vicuna-1.5-7B", None, 1.85, None),
    Published("No action", 0, 3, 0.063),
)
