"""Times `benchduet compare` against `pytest-benchmark compare` on two large result files.

    python harness/benchmarks/big_files.py [--megabytes 40] [--runs 5] [--growth]

Each command runs as a fresh process, in turns, and the medians are printed with their ratio.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BENCHMARKS = 149
BYTES_A_SAMPLE = 43  # As pytest-benchmark writes one: indented, on a line of its own.


def benchmark(number: int, rounds: int, chance: random.Random) -> dict:
    data = [chance.lognormvariate(-9, 0.1) for _ in range(rounds)]
    low, middle, high = statistics.quantiles(data)
    mean = statistics.fmean(data)
    stats = {
        "min": min(data),
        "max": max(data),
        "mean": mean,
        "stddev": mean / 10,
        "rounds": rounds,
        "median": middle,
        "iqr": high - low,
        "q1": low,
        "q3": high,
        "outliers": "0;0",
        "ops": 1 / mean,
        "total": sum(data),
        "data": data,
        "iterations": 1,
    }
    return {
        "group": None,
        "name": f"test_speed[{number}]",
        "fullname": f"test_speed.py::test_speed[{number}]",
        "params": {"size": number},
        "param": str(number),
        "extra_info": {},
        "stats": stats,
    }


def write_result(path: Path, megabytes: float, seed: int) -> None:
    """Row by row, since a child's peak memory starts from that of this process."""
    chance = random.Random(seed)
    rounds = max(5, int(megabytes * 1e6 / BYTES_A_SAMPLE / BENCHMARKS))
    with path.open("w", encoding="utf-8") as stream:
        stream.write('{"machine_info": {}, "commit_info": {}, "version": "5.1.0", "benchmarks": [')
        for number in range(BENCHMARKS):
            text = json.dumps(benchmark(number, rounds, chance), indent=4)
            stream.write("," * bool(number) + ("\n" + text).replace("\n", "\n" + " " * 8))
        stream.write('], "datetime": "2026-01-01T00:00:00+00:00"}')


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Wall seconds and peak resident MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
    return seconds, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def contest(megabytes: float, runs: int) -> tuple[float, float]:
    """Prints a table, and gives benchduet's seconds and MiB."""
    modules = {"benchduet": "benchduet", "pytest-benchmark": "pytest_benchmark"}
    figures: dict[str, list[tuple[float, float]]] = {name: [] for name in modules}
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, "base.json"), Path(scratch, "head.json")]
        for seed, file in enumerate(files):
            write_result(file, megabytes, seed)
        size = files[0].stat().st_size / 1e6
        for _ in range(runs):
            for name, module in modules.items():
                command = [sys.executable, "-m", module, "compare", *map(str, files)]
                figures[name].append(measure(command, Path(scratch)))
    print(f"Two files of {size:.0f} MB, {BENCHMARKS} benchmarks, median of {runs} runs\n")
    print("| compare | seconds | peak MiB |\n|---|---|---|")
    medians = [[*map(statistics.median, zip(*it, strict=True))] for it in figures.values()]
    for name, (seconds, memory) in zip(figures, medians, strict=True):
        print(f"| {name} | {seconds:.2f} | {memory:.0f} |")
    ours, theirs = medians
    print(f"| ratio | {ours[0] / theirs[0]:.2f} | {ours[1] / theirs[1]:.2f} |\n")
    return ours[0], ours[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=40)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--growth", action="store_true", help="also try files 4 times as large")
    args = parser.parse_args()
    seconds, memory = contest(args.megabytes, args.runs)
    if args.growth:
        more_seconds, more_memory = contest(4 * args.megabytes, args.runs)
        print(
            f"At 4 times the size benchduet takes {more_seconds / seconds:.1f} times the time "
            f"and {more_memory / memory:.1f} times the memory."
        )


if __name__ == "__main__":
    main()
