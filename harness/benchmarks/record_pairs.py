"""Records pairs of identical code, for replay.py.

    python harness/benchmarks/record_pairs.py OUTPUT.jsonl.xz PAIRS [benchduet run's arguments]

Every benchmark gets that many pairs, and no pair ends early.
"""

import json
import lzma
import sys
from dataclasses import replace
from pathlib import Path

from benchduet.cli.main import parse
from benchduet.cli.measuring import plan_from
from benchduet.measure.trials.sampling import Slices
from benchduet.run.pipeline import run_with_results
from benchduet.sides.progress import Progress


def rounded(times):
    return [float(f"{time:.4g}") for time in times]


def main():
    output, pairs, args = Path(sys.argv[1]), int(sys.argv[2]), parse(["run", *sys.argv[3:]])
    plan = replace(plan_from(args), base=args.base, head=args.head, min_pairs=pairs, diagnose=False)
    Slices.suffice = lambda self, threshold: False
    _, results = run_with_results(plan, Progress())
    lines = [
        {
            case.item.name: {
                "calls": pair.calls,
                "woven": pair.time_sliced,
                "base": rounded(pair.base),
                "head": rounded(pair.head),
            }
            for case in results.cases
            for pair in case.readings.timings[number : number + 1]
        }
        for number in range(pairs)
    ]
    output.write_bytes(lzma.compress("".join(json.dumps(line) + "\n" for line in lines).encode()))


if __name__ == "__main__":
    main()
