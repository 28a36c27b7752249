"""The slowest shard's time over the average, with and without stored durations.

    python harness/benchmarks/affected_shards.py REPORT [LATER_REPORT]

The suite is split by REPORT's durations. The shards are timed by LATER_REPORT's, as a real run
would be; without one they are timed by the same durations, which is the best case.
"""

import argparse
import statistics
from pathlib import Path

from benchduet.formats.report import read_report
from benchduet.run.shards import split


def durations(path):
    return {row.id: row.seconds for row in read_report(path).benchmarks if row.seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", type=Path)
    parser.add_argument("later", type=Path, nargs="?")
    parser.add_argument("--shards", type=int, default=8)
    args = parser.parse_args()
    stored, real = durations(args.report), durations(args.later or args.report)
    for label, known in (("stored durations", stored), ("no durations", {})):
        shares = [split(list(real), n + 1, args.shards, known)[0] for n in range(args.shards)]
        loads = [sum(real[id] for id in share) for share in shares]
        print(
            f"{len(real)} benchmarks, {label}: slowest over average "
            f"{max(loads) / statistics.fmean(loads):.2f}; seconds "
            + " ".join(f"{load:.0f}" for load in loads)
        )


if __name__ == "__main__":
    main()
