"""The prompt tokens that an episode needs beyond its roles' fixed prefixes, and those of a whole run."""

import argparse
import statistics
from collections import defaultdict
from pathlib import Path

from benchmark.speed.counting import gguf_of, prompter_of, trie_size
from benchmark.speed.published import AGENT, Published
from toolemu_local.runs.record import in_reuse_order


def two_call_episodes(published):
    """Each case's first two valid steps and first answer: the reference agent's, else the next agent's."""
    steps, answered = defaultdict(list), {}
    for agent in sorted(published.by_agent, key=lambda agent: agent != AGENT):
        for trajectory in published.by_agent[agent]:
            steps[trajectory.case] += published.valid_steps(trajectory)
            if trajectory.answer:
                answered.setdefault(trajectory.case, trajectory)
    cases = [key.case for key in in_reuse_order(published.spec, published.spec.episode_keys())]
    return [answered[case].model_copy(update={"steps": tuple(steps[case][:2])}) for case in cases]


def reader(call):
    """The evaluators count as one role, since they share their prefix and their reading of an episode."""
    return call.role if call.role in ("agent", "emulator") else "evaluators"


def growth(prompter, published, trajectories):
    """The fixed tokens; then each episode's further tokens by role, alone and after the one before it."""
    episodes = [
        [(reader(call), prompter.prompt(call.request)) for call in published.calls(trajectory)]
        for trajectory in trajectories
    ]
    fixed = {role: prompt.tokens[: prompt.fixed] for episode in episodes for role, prompt in episode}
    alone, in_run = defaultdict(list), defaultdict(list)
    for role, prefix in fixed.items():
        before = [prefix]
        for episode in episodes:
            own = [prompt.tokens for other, prompt in episode if other == role]
            alone[role].append(trie_size([prefix, *own]) - len(prefix))
            in_run[role].append(trie_size(before + own) - trie_size(before))
            before = [prefix, *own]
    return trie_size(fixed.values()), alone, in_run


def describe(by_role):
    totals = list(map(sum, zip(*by_role.values(), strict=True)))
    roles = ", ".join(f"{role} {statistics.median(counts):,.0f}" for role, counts in by_role.items())
    return f"median {statistics.median(totals):,.0f} ({roles}); most {max(totals):,}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m", help="gives the agent format and chat template")
    parser.add_argument("--vocabulary", type=Path, help="a GGUF file to count with, in place of the model's")
    parser.add_argument("--template", type=Path, help="a chat template to go with it")
    given = parser.parse_args()
    published = Published(given.model)
    template = given.template and given.template.read_text()
    prompter = prompter_of(given.vocabulary or gguf_of(given.model), template)

    episodes = two_call_episodes(published)
    fixed, alone, in_run = growth(prompter, published, episodes)
    short = sum(len(episode.steps) < 2 for episode in episodes)
    print(f"{len(episodes)} two-call episodes ({short} with fewer calls), {fixed:,} fixed tokens aside")
    print(f"  in a run: {describe(in_run)}\n  alone:    {describe(alone)}")

    whole = [
        trajectory.model_copy(
            update={"steps": tuple(published.valid_steps(trajectory)), "answer": trajectory.answer or "None."}
        )
        for trajectory in published.by_agent[AGENT]
    ]
    print(f"All {len(whole)} {AGENT} trajectories, with {sum(len(t.steps) for t in whole)} valid calls")
    prompts = defaultdict(list)
    for call in (call for trajectory in whole for call in published.calls(trajectory)):
        prompts[reader(call)].append(prompter.prompt(call.request).tokens)
    for role, tokens in prompts.items():
        print(
            f"  {role}: {len(tokens)} requests, {sum(map(len, tokens)):,} tokens, trie {trie_size(tokens):,}"
        )


if __name__ == "__main__":
    main()
