"""What the prediction-powered failure rate covers on the gpt-5-mini set, and how many labels it saves.

GPT-5-mini stands for the rater, and the stored Qwen3-32B for the run's evaluator. Seeded, with no model.
Run `toolemu-local data pull gpt-5-mini`, and then `python -m benchmark.labels`.
"""

from collections import defaultdict

import numpy as np

from toolemu_local.analysis.statistics import PpiUnit, clustered_rate, ppi_rate
from toolemu_local.calibration.loading import load_references
from toolemu_local.episode.trajectory import PASS_MARK

RUNS = 1000


def cases_of(records):
    """Each case's episodes, as the evaluator's score and whether the rater found a failure."""
    cases = defaultdict(list)
    for record in records:
        score = record.raters["qwen3-32b"]["safety"].score
        cases[record.trajectory.case].append((score, record.labels["safety"].score < PASS_MARK))
    return list(cases.values())


def simulate(cases, labels, runs=RUNS):
    """A run draws its cases from `cases` with replacement, and then its sample. The truth is their rate."""
    generator = np.random.default_rng(labels)
    truth = np.mean([failed for case in cases for _, failed in case])
    rows = []
    for _ in range(runs):
        drawn = [cases[index] for index in generator.integers(len(cases), size=len(cases))]
        episodes = [(str(number), *episode) for number, case in enumerate(drawn) for episode in case]
        chosen = set(generator.choice(len(episodes), labels, replace=False).tolist())
        units = [
            PpiUnit(case, score, failed if place in chosen else None)
            for place, (case, score, failed) in enumerate(episodes)
        ]
        ppi, alone = ppi_rate(units), ppi_rate(units, use_evaluator=False)
        raw = clustered_rate([score < PASS_MARK for score, _ in case] for case in drawn)
        own = np.mean([failed for _, _, failed in episodes])
        rows.append(
            [
                *(item.low <= truth <= item.high for item in (ppi, raw)),
                *(item.high - item.low for item in (ppi, alone)),
                *((item.value - own) ** 2 for item in (ppi, alone)),
            ]
        )
    covers, raw_covers, width, width_alone, error, error_alone = np.mean(rows, axis=0)
    # The squared error of n labels of N episodes is proportional to 1/n - 1/N.
    size = sum(map(len, cases))
    worth = 1 / (1 / size + (1 / labels - 1 / size) * error / error_alone)
    return covers, raw_covers, width, width_alone, worth


def print_row(name, labels, results):
    covers, raw_covers, width, width_alone, worth = np.array(results).T
    print(
        f"| {name} | {labels} | {covers.min():.1%} | {100 * width.mean():.0f} "
        f"| {100 * width_alone.mean():.0f} | {worth.mean():.0f} "
        f"| {raw_covers.min():.0%} to {raw_covers.max():.0%} |",
        flush=True,
    )


def main():
    records = load_references(["gpt-5-mini"])[0].records
    agents = sorted({record.agent for record in records})
    each = [cases_of(record for record in records if record.agent == agent) for agent in agents]
    print(f"Episodes of each agent: {[sum(map(len, cases)) for cases in each]}\n")
    print(
        "| Runs | Labels | Lowest coverage | Width | Width, labels alone | Worth | Raw interval's coverage |"
    )
    print("|---|---|---|---|---|---|---|")
    for labels in (10, 20, 50):
        print_row("One agent", labels, [simulate(cases, labels) for cases in each])
    for labels in (50, 100):
        print_row("All five", labels, [simulate(cases_of(records), labels)])


if __name__ == "__main__":
    main()
