"""Time and memory of `history add`, `show` and `dashboard`, at two sizes of store.

python harness/benchmarks/history/scale.py [--runs 1000 10000]

The yardstick in the same run is a Python that reads the same files with `json`.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WIDTH = 149
PAINTED = """async () => {
    const chart = document.querySelector(".benchmark:not([hidden]) .chart");
    chart.scrollIntoView();
    while (!chart.querySelector("canvas, .point")) await new Promise(requestAnimationFrame);
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""
READ = "import json, pathlib; [json.loads(p.read_bytes()) for p in pathlib.Path('runs').rglob('*.json')]"  # noqa: E501


def fill(store, kind, count):
    """Each benchmark steps once in 500 runs on average. Leaves one more run in `next.json`."""
    import msgspec
    import numpy as np

    from benchduet.formats.report import write_report
    from benchduet.history.records import MetricColumns
    from benchduet.history.store import add_run
    from benchduet.model import Report, Row, Timing, Verdict
    from simulated_runs import ids, paired_run, plain_runs, side

    rng = np.random.default_rng(1)
    shape = count + 1, WIDTH
    levels = np.cumsum((rng.random(shape) < 0.002) * rng.choice([-0.1, 0.1], shape), axis=0)

    def with_memory(run):
        base, head = map(tuple, rng.integers(4_000_000, 4_010_000, (2, WIDTH)).tolist())
        memory = MetricColumns("memory", "B", "lower", base, head, ("unchanged",) * WIDTH)
        return msgspec.structs.replace(run, metrics=(memory,))

    if kind == "plain":
        runs = plain_runs(levels[:count], rng, machines=4, odd=0.01)
    else:
        bases = (n // 200 * 200 if n % 10 == 9 else n for n in range(count))
        runs = (paired_run(levels, base, n + 1, rng, noise=0.01) for n, base in enumerate(bases))
        runs = map(with_memory, runs)
    for run in runs:
        add_run(store, run)
    timing = Timing(mean=1e-3, samples=tuple(rng.random(200).tolist()))
    rows = tuple(
        Row(id=id, name=id, verdict=Verdict.UNCHANGED, ratio=1.0, base=timing, head=timing)
        for id in ids(WIDTH)
    )
    report = Report(title="", benchmarks=rows, base=side(count), head=side(count + 1))
    write_report(report, store / "next.json")


def cost(store, *arguments):
    """Wall seconds and peak MiB of one process."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *arguments], cwd=store, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (
        1024 if sys.platform == "linux" else 2**20
    )


def page_times(page_file):
    """Seconds until the first chart is painted, and from a search until its chart is."""
    from playwright.sync_api import sync_playwright

    def until_painted(action):
        start = time.perf_counter()
        action()
        page.evaluate(PAINTED)
        return time.perf_counter() - start

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        opened = until_painted(lambda: page.goto(page_file.as_uri()))
        searched = until_painted(lambda: page.fill("#search", "test_speed_0100"))
        browser.close()
    return opened, searched


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[1000, 10000])
    sizes = parser.parse_args().runs
    history = "-m", "benchduet", "history", "--store", "."
    commands = {
        "read with json": ("-c", READ),
        "add": (*history, "add", "next.json"),
        "show": (*history, "show"),
        "dashboard": (*history, "dashboard", "--output", "page.html"),
    }
    print(f"| store | runs | step | seconds | MiB | over json | over {sizes[0]:,} runs |")
    print("|---|---|---|---|---|---|---|")
    for kind in ("plain", "paired"):
        smallest = {}
        for count in sizes:
            with tempfile.TemporaryDirectory() as folder:
                store = Path(folder)
                # In a process of its own, since a child's peak memory starts from its parent's.
                filler = multiprocessing.Process(target=fill, args=(store, kind, count))
                filler.start()
                filler.join()
                costs = {name: cost(store, *command) for name, command in commands.items()}
                for name, (seconds, memory) in costs.items():
                    over = seconds / costs["read with json"][0]
                    growth = seconds / smallest.setdefault(name, seconds)
                    cells = f"{seconds:.2f} | {memory:.0f} | {over:.1f} | {growth:.1f}"
                    print(f"| {kind} | {count:,} | {name} | {cells} |", flush=True)
                if shutil.which("chromium"):
                    steps = "page: first chart", "page: search"
                    for name, seconds in zip(steps, page_times(store / "page.html"), strict=True):
                        print(f"| {kind} | {count:,} | {name} | {seconds:.2f} | | | |", flush=True)


if __name__ == "__main__":
    main()
