"""Plants regressions in a copy of the installed TorchRL and in a C extension, and checks evidence.

    python harness/benchmarks/planted_causes.py --output /tmp/planted

Each is a commit of a scratch repository, run against its parent. The reports and comments
are saved in the output folder. The exit code is 1 if a regression or its cause was missed.
"""

import argparse
import ast
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

LINES_IN_A_COMMENT = 3

# The shipped suites' only benchmark without `fullgraph` takes minutes to compile.
COMPILED_BENCHMARK = """\
import torch
from torchrl.objectives.value.functional import td0_advantage_estimate


def test_compiled_td0(benchmark):
    values, next_values, rewards = torch.randn(3, 32, 64, 1)
    done = torch.zeros(32, 64, 1, dtype=torch.bool)
    advantage = torch.compile(td0_advantage_estimate, backend="aot_eager")
    advantage(0.99, values, next_values, rewards, done)
    benchmark(advantage, 0.99, values, next_values, rewards, done)
"""

EXTENSION = {
    "setup.py": """\
from setuptools import Extension, setup

setup(name="words", ext_modules=[Extension("words", ["words.c"])], py_modules=[])
""",
    "words.c": """\
#include <Python.h>

static size_t word_length(const char *text) {
    size_t length = 0;
    while (text[length] > ' ') length++;
    return length;
}

static unsigned hash_word(const char *word, size_t length) {
    unsigned hash = 2166136261u;
    for (size_t i = 0; i < length; i++) hash = (hash ^ word[i]) * 16777619u;
    return hash;
}

static void count_words(const char *text, long *counts) {
    while (*text) {
        size_t length = word_length(text);
        counts[hash_word(text, length) % 256]++;
        text += length + (text[length] != 0);
    }
}

static PyObject *commonest(PyObject *module, PyObject *text) {
    long counts[256] = {0}, most = 0;
    count_words(PyBytes_AsString(text), counts);
    for (int i = 0; i < 256; i++) most = counts[i] > most ? counts[i] : most;
    return PyLong_FromLong(most);
}

static PyMethodDef methods[] = {{"commonest", commonest, METH_O, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "words", NULL, -1, methods};
PyMODINIT_FUNC PyInit_words(void) { return PyModule_Create(&module); }
""",
    "benchmarks/test_words.py": """\
import pytest
import words


@pytest.mark.parametrize("lines", [100, 1000, 10000])
def test_commonest(benchmark, lines):
    benchmark(words.commonest, b"the quick brown fox jumps over the lazy dog\\n" * lines)
""",
}


@dataclass(frozen=True, kw_only=True)
class Plant:
    name: str
    file: str
    function: str
    code: str
    replaces: str | None = None
    """How the statement to replace begins. Without it, the code opens the function."""
    suite: str = "torchrl"
    keyword: str
    must_be_slower: str
    """A part of the names of the selected benchmarks that run the planted code."""
    cause: tuple[str, ...]
    """Words that one line of evidence must hold, besides pointing at the planted lines."""
    located: bool = True
    """Otherwise the evidence need not point at them."""
    metric: str | None = None
    """What must worsen, if not the time."""

    @property
    def native(self) -> bool:
        return self.file.endswith(".c")

    @property
    def path(self) -> str:
        return self.file if self.native else f"torchrl/{self.file}"


PLANTS = (
    Plant(
        name="extra-clone",
        file="envs/utils.py",
        function="step_mdp",
        code="tensordict = tensordict.clone()",
        keyword="test_step_mdp_speed and True-True-True-True",
        must_be_slower="test_step_mdp_speed",
        cause=("step_mdp", "clone"),
    ),
    Plant(
        name="python-loop",
        file="objectives/value/functional.py",
        function="_fast_vec_gae",
        replaces="value_target =",
        code="""
            columns = []
            for step in range(advantage.shape[-1]):
                columns.append(advantage[..., step] + state_value[..., step])
            value_target = torch.stack(columns, -1)
        """,
        keyword="test_gae_speed and vec_generalized_advantage_estimate-False",
        must_be_slower="test_gae_speed",
        cause=("_fast_vec_gae",),
    ),
    Plant(
        name="graph-break",
        file="objectives/value/functional.py",
        function="td0_return_estimate",
        code="""
            if reward.isnan().any():
                raise ValueError("A reward is not a number.")
        """,
        suite="benchmarks",
        keyword="test_compiled_td0",
        must_be_slower="test_compiled_td0",
        metric="graph breaks",
        cause=("graph break", "td0_return_estimate"),
    ),
    Plant(
        name="one-thread",
        file="objectives/value/functional.py",
        function="vec_td_lambda_return_estimate",
        code="torch.set_num_threads(1)",
        keyword="test_values and vec_td_lambda",
        must_be_slower="test_values",
        cause=("cores",),
        located=False,
    ),
    Plant(
        name="kept-loss",
        file="objectives/dqn.py",
        function="DQNLoss.forward",
        replaces="return td_out",
        code="""
            self.__dict__.setdefault("history", []).append(loss)
            return td_out
        """,
        keyword="(test_dqn_speed or test_ddpg_speed) and False-None",
        must_be_slower="test_dqn_speed",
        metric="leaked memory",
        cause=("DQNLoss.forward",),
        located=False,
    ),
    Plant(
        name="needless-copy",
        file="data/replay_buffers/storages/tensor.py",
        function="TensorStorage.get",
        replaces="_storage =",
        code="""
            self._storage = self._storage.clone()
            _storage = self._storage
        """,
        keyword="test_rb_sample and RandomSampler and not Memmap",
        must_be_slower="LazyTensorStorage",
        cause=("TensorStorage.get", "clone"),
    ),
    Plant(
        name="slow-check",
        file="objectives/dqn.py",
        function="DQNLoss.forward",
        code="""
            for reward in tensordict.get(("next", self.tensor_keys.reward)).flatten():
                if not torch.isfinite(reward):
                    raise ValueError("A reward is not finite.")
        """,
        keyword="(test_dqn_speed or test_ddpg_speed) and False-None",
        must_be_slower="test_dqn_speed",
        cause=("DQNLoss.forward", "isfinite"),
    ),
    Plant(
        name="c-division",
        file="words.c",
        function="hash_word",
        replaces="return hash;",
        code="return hash % (length + 4093) % (length + 1021);",
        suite="benchmarks",
        keyword="test_commonest",
        must_be_slower="test_commonest",
        cause=("hash_word", "native"),
    ),
    Plant(
        name="c-rescan",
        file="words.c",
        function="word_length",
        replaces="while (text[length]",
        code="while (text[length] > ' ' && strnlen(text, 64) > length) length++;",
        suite="benchmarks",
        keyword="test_commonest",
        must_be_slower="test_commonest",
        cause=("word_length", "native"),
    ),
)


def git(repository: Path, *args: str) -> None:
    identity = ("user.name=benchduet", "user.email=benchduet@example.invalid", "commit.gpgsign=0")
    settings = [word for each in identity for word in ("-c", each)]
    subprocess.run(["git", *settings, *args], cwd=repository, check=True)


def copy_torchrl(repository: Path) -> None:
    found = importlib.util.find_spec("torchrl")
    if found is None or found.origin is None:
        sys.exit("TorchRL is not installed. Run `pip install -e '.[torchrl]'`.")
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(found.origin).parent, repository / "torchrl", ignore=ignored)
    (repository / "benchmarks").mkdir()
    (repository / "benchmarks" / "test_compiled.py").write_text(COMPILED_BENCHMARK)


def write_extension(repository: Path) -> None:
    (repository / "benchmarks").mkdir(parents=True)
    for name, text in EXTENSION.items():
        (repository / name).write_text(text)


def repository_for(plant: Plant, scratch: Path) -> Path:
    repository = scratch / ("words" if plant.native else "rl")
    if not repository.exists():
        (write_extension if plant.native else copy_torchrl)(repository)
        git(repository, "init", "--quiet", "--initial-branch=main")
        git(repository, "add", "--all", "--force")
        git(repository, "commit", "--quiet", "--message=Start")
        git(repository, "tag", "clean")
    return repository


def apply(plant: Plant, repository: Path) -> range:
    """Edits the file, and gives the numbers of the planted lines."""
    path = repository / plant.path
    if plant.native:
        lines = path.read_text(encoding="utf-8").split("\n")
        at = next(n for n, line in enumerate(lines) if line.strip().startswith(plant.replaces))
        lines[at] = f"    {plant.code}"
        path.write_text("\n".join(lines), encoding="utf-8")
        return range(at + 1, at + 2)
    return insert(path, plant.function, plant.code, plant.replaces)


def insert(path: Path, function: str, code: str, replaces: str | None = None) -> range:
    source = path.read_text(encoding="utf-8")
    body = ast.parse(source).body
    for name in function.split("."):
        body = [node for node in body if getattr(node, "name", None) == name][-1].body
    if replaces:
        node = next(each for each in body if ast.unparse(each).startswith(replaces))
        start, end = node.lineno - 1, node.end_lineno
    else:
        node = next(each for each in body if not isinstance(each, ast.Expr))
        start = end = node.lineno - 1
    code = textwrap.indent(textwrap.dedent(code).strip(), " " * node.col_offset)
    lines = source.split("\n")
    lines[start:end] = code.split("\n")
    path.write_text("\n".join(lines), encoding="utf-8")
    return range(start + 1, start + 2 + code.count("\n"))


def measure(plant: Plant, repository: Path, output: Path, cache: Path) -> list[dict]:
    report = output / f"{plant.name}.json"
    command = [sys.executable, "-m", "benchduet", "run", plant.suite, "-k", plant.keyword]
    command += ["--base", "HEAD~1", "--head", "HEAD", "--save", str(report)]
    command += ["--format", "markdown", "--output", str(report.with_suffix(".md"))]
    environment = {**os.environ, "BENCHDUET_CACHE": str(cache)}
    subprocess.run(command, cwd=repository, env=environment, check=True)
    return json.loads(report.read_text(encoding="utf-8"))["benchmarks"]


def rank_of_cause(plant: Plant, lines: range, evidence: list[dict]) -> int | None:
    for rank, each in enumerate(evidence[:LINES_IN_A_COMMENT], start=1):
        placed = each.get("file") == plant.path and each.get("line") in lines
        if (placed or not plant.located) and all(word in each["text"] for word in plant.cause):
            return rank
    return None


def show(plant: Plant, lines: range, rows: list[dict]) -> bool:
    """Prints each row, and says whether all that run the planted code were explained."""
    outcomes = []
    print(f"\n{plant.name}, in {plant.function}")
    for row in rows:
        summary = f"  {row['name']}: {row['verdict']}, ratio {row['ratio'] or float('nan'):.2f}"
        judged = next((it for it in row["metrics"] if it["name"] == plant.metric), row)
        if judged is not row:
            summary += f", {plant.metric} {judged['verdict']}"
        if plant.must_be_slower in row["name"]:
            rank = rank_of_cause(plant, lines, judged["evidence"])
            found = judged["verdict"] == "worsened" and (judged is not row or not plant.metric)
            outcomes.append(found and rank is not None)
            summary += f", cause on line {rank}" if rank else ", cause not in the first three lines"
        print(summary)
        evidence = [each["text"] for each in judged["evidence"][:LINES_IN_A_COMMENT]]
        for text in evidence or row["notes"]:
            print(f"    {text}", flush=True)
    return bool(outcomes) and all(outcomes)


def main() -> int:
    names = [plant.name for plant in PLANTS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, required=True, help="folder for the reports")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    explained = {}
    with tempfile.TemporaryDirectory(prefix="planted-") as scratch:
        for plant in (plant for plant in PLANTS if plant.name in args.only):
            repository = repository_for(plant, Path(scratch))
            git(repository, "switch", "--quiet", "--create", plant.name, "clean")
            lines = apply(plant, repository)
            git(repository, "commit", "--quiet", "--all", f"--message=Plant {plant.name}")
            rows = measure(plant, repository, args.output.resolve(), Path(scratch, "cache"))
            explained[plant.name] = show(plant, lines, rows)

    print(f"\nFound and explained: {sum(explained.values())} of {len(explained)}")
    return 0 if all(explained.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
