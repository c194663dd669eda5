"""The time that `--help` takes, as a whole process with its bytecode compiled."""

import statistics

from benchmark.speed.processes import command, whole_process

ROUNDS = 9


def main():
    for arguments in ("--help", "run --help"):
        seconds = statistics.median(whole_process(command(*arguments.split())) for _ in range(ROUNDS))
        print(f"{arguments}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
