"""What `run --tests` finds on a real project, in a clone of it that may be changed.

    python harness/benchmarks/edited_functions.py MODE --checkout DIR [-- RUN'S ARGUMENTS]

undone   each of --commits with its first parent as the head, so a speed-up is a regression
recent   the last --count commits of the first-parent line; with --merges, only merges
renamed  --count edits that each rename a local, in a function drawn from --package
"""

import argparse
import ast
import json
import random
import statistics
import sys
from collections import Counter
from pathlib import Path

from peer_trials import FINDINGS, git, run_benchduet


def with_renamed_local(source, function):
    """`None` if it has no local that can safely be renamed."""
    nodes = list(ast.walk(function))
    names = [it for it in nodes if isinstance(it, ast.Name)]
    if any(isinstance(it, ast.Global | ast.Nonlocal | ast.JoinedStr) for it in nodes):
        return None
    assigned = (it for it in function.body if isinstance(it, ast.Assign))
    own = {target.id for it in assigned for target in it.targets if isinstance(target, ast.Name)}
    own -= {getattr(it, "arg", None) or getattr(it, "name", None) for it in nodes}
    if not own:
        return None
    lines = source.splitlines(keepends=True)
    for it in sorted(names, key=lambda it: -it.end_col_offset):
        if it.id == min(own):
            line = lines[it.lineno - 1]
            lines[it.lineno - 1] = line[: it.end_col_offset] + b"_x" + line[it.end_col_offset :]
    return b"".join(lines)


def renamed(args):
    edits = []
    for file in git(args.checkout, "ls-files", f"{args.package}/*.py").splitlines():
        if "test" not in file:
            source = (args.checkout / file).read_bytes()
            nodes = ast.walk(ast.parse(source))
            edits += [(file, source, it) for it in nodes if isinstance(it, ast.FunctionDef)]
    random.Random(args.seed).shuffle(edits)
    made = ((file, source, with_renamed_local(source, it)) for file, source, it in edits)
    usable = (edit for edit in made if edit[2])
    for number, (file, source, edited) in zip(range(args.count), usable, strict=False):
        (args.checkout / file).write_bytes(edited)
        try:
            yield f"renamed-{number}", "HEAD", "."
        finally:
            (args.checkout / file).write_bytes(source)


def undone(args):
    return ((it, it, f"{it}^") for it in args.commits)


def recent(args):
    merges = ["--merges"] if args.merges else []
    log = git(args.checkout, "log", "--first-parent", *merges, f"-{args.count}", "--format=%h")
    return ((it, f"{it}^", it) for it in log.split())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    modes = {it.__name__: it for it in (undone, recent, renamed)}
    parser.add_argument("mode", choices=modes)
    parser.add_argument("--checkout", type=Path, required=True)
    parser.add_argument("--commits", nargs="+", default=[])
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--merges", action="store_true")
    parser.add_argument("--package")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="default: an empty one for each run")
    parser.add_argument("--output", type=Path, default=Path("edited"), help="for the reports")
    cut = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, more = parser.parse_args(sys.argv[1:cut]), sys.argv[cut + 1 :]

    counts, times = Counter(), []
    for name, base, head in modes[args.mode](args):
        saved = args.output.resolve() / f"{name}.json"
        arguments = ["--tests", "--base", base, "--head", head, *more]
        seconds = run_benchduet(args.checkout, arguments, save=saved, cache=args.cache).seconds
        edited = json.loads(saved.read_bytes())["edited"]
        print(f"{name}: {seconds:.0f} s", flush=True)
        for it in edited:
            ratio = f"{it['ratio']:.2f}" if it["ratio"] else ""
            said = f"{it['verdict']} {ratio} in {len(it['tests'])} tests. {it['reason'] or ''}"
            print(f"  {it['name']}: {'benchmarks' if it['benchmarks'] else said}", flush=True)
        verdicts = ["benchmarks" if it["benchmarks"] else it["verdict"] for it in edited]
        counts.update(f"functions: {it}" for it in verdicts)
        counts.update(["runs", *(f"runs with one {it}" for it in FINDINGS if it in verdicts)])
        if edited:
            times.append(seconds)
    print(json.dumps(dict(sorted(counts.items()))))
    if times:
        print(f"{len(times)} runs edit a function. Their median: {statistics.median(times):.0f} s")


if __name__ == "__main__":
    main()
