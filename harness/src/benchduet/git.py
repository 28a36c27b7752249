"""Revisions, diffs and exports. Nothing here writes to the user's repository."""

import io
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchduet.errors import BenchduetError

_SUBMODULE = "160000"  # Its mode in a tree.
# A hook sets these, and with them git works on the user's repository from any folder.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
)


class GitError(BenchduetError):
    def __init__(self, command: str, output: bytes) -> None:
        self.said = " ".join(output.decode(errors="replace").split())
        super().__init__(f"git {command} failed: {self.said}")


def run_git(
    directory: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    given: bytes = b"",
    timeout: float | None = None,
) -> bytes:
    inherited = {name: it for name, it in os.environ.items() if name not in REPOSITORY_VARIABLES}
    # Without optional locks, `status` and `diff` leave the user's index as it is.
    environment = {**inherited, "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C", **(env or {})}
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=directory,
            env=environment,
            input=given,
            capture_output=True,
            timeout=timeout,
        )
    except FileNotFoundError as error:
        raise BenchduetError(
            "git is not installed. Install it; in a container, do so before the checkout step."
        ) from error
    if done.returncode:
        raise GitError(args[0], done.stderr)
    return done.stdout


def _names(output: bytes) -> list[str]:
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def open(cls, directory: Path) -> "Repository":
        try:
            top = run_git(directory, "rev-parse", "--show-toplevel")
        except GitError as error:
            if "dubious ownership" in str(error):
                raise BenchduetError(
                    f"git refuses {directory}, which another user owns. Run "
                    "`git config --global --add safe.directory` with the checkout's path."
                ) from error
            raise BenchduetError(
                f"{directory} is not in a git repository. Run this in one, or name `pip:` or "
                "`python:` sides. In a container, install git before the checkout step."
            ) from error
        return cls(Path(os.fsdecode(top).rstrip("\n")))

    @classmethod
    def around(cls, directory: Path) -> "Repository | None":
        try:
            return cls.open(directory)
        except BenchduetError:
            return None

    def text(self, *args: str) -> str:
        """The output of a git command that only reads."""
        return run_git(self.root, *args).decode(errors="replace").strip()

    def resolve(self, revision: str) -> str:
        """The full hash of a revision; `main...` is the merge base with `HEAD`."""
        left, dots, right = revision.partition("...")
        try:
            if dots:
                ends = self.resolve(left or "HEAD"), self.resolve(right or "HEAD")
                return self.text("merge-base", *ends)
            return self.text("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError as error:
            if self.text("rev-parse", "--is-shallow-repository") == "true":
                remedy = (
                    "The clone is shallow: run `git fetch --unshallow`, or give actions/checkout "
                    "a `fetch-depth` of 2 (the parent) or 0 (everything)."
                )
            else:
                remedy = "Name a commit, branch or tag that `git log` knows, or fetch it first."
            raise BenchduetError(f"Unknown revision {revision!r}. {remedy}") from error

    def commit_date(self, commit: str) -> str:
        return self.text("show", "--no-patch", "--no-show-signature", "--format=%cI", commit)

    def is_ancestor(self, older: str, newer: str) -> bool:
        try:
            self.text("merge-base", "--is-ancestor", "--end-of-options", older, newer)
        except GitError:
            return False
        return True

    def read(self, commit: str | None, path: str) -> bytes | None:
        """A file at a commit, or in the working tree for `None`; `None` if it is not there."""
        try:
            if commit is None:
                return (self.root / path).read_bytes()
            return run_git(self.root, "cat-file", "blob", f"{commit}:{path}")
        except (GitError, OSError):
            return None

    def read_all(self, commit: str | None, paths: Sequence[str]) -> dict[str, bytes]:
        """Those that are there. One git process reads them all."""
        if commit is None:
            return {path: it for path in paths if (it := self.read(None, path)) is not None}
        paths = [path for path in paths if "\n" not in path]
        asked = b"".join(os.fsencode(f"{commit}:{path}\n") for path in paths)
        output = io.BytesIO(run_git(self.root, "cat-file", "--batch", given=asked))
        found: dict[str, bytes] = {}
        for path in paths:
            *_, kind, size = output.readline().split()
            if size.isdigit():
                content = output.read(int(size) + 1)[:-1]
                found |= {path: content} if kind == b"blob" else {}
        return found

    def files(self, commit: str | None) -> list[str]:
        """The files of a commit, or for `None` the working tree's, untracked ones included."""
        if commit:
            return _names(run_git(self.root, "ls-tree", "-r", "-z", "--name-only", commit))
        listed = self.tracked() + self.untracked()
        return [name for name in dict.fromkeys(listed) if os.path.lexists(f"{self.root}/{name}")]

    def tracked(self) -> list[str]:
        return _names(run_git(self.root, "ls-files", "-z"))

    def untracked(self) -> list[str]:
        """Without bytecode and virtual environments, even where nobody told git to ignore them."""
        names = _names(run_git(self.root, "ls-files", "-z", "-o", "--exclude-standard"))
        marks = (name for name in names if name.endswith("/pyvenv.cfg"))
        environments = tuple(name.removesuffix("pyvenv.cfg") for name in marks)
        return [n for n in names if not (n.endswith(".pyc") or n.startswith(environments))]

    def ignored(self) -> list[str]:
        """Ignored files, and wholly ignored folders with a closing slash."""
        return _names(
            run_git(self.root, "ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")
        )

    def not_tracked(self) -> tuple[list[str], list[str]]:
        """`untracked` and `ignored`, with those of its submodules and of repositories inside it."""
        untracked, ignored = self.untracked(), self.ignored()
        inner = [name.removesuffix("/") for name in untracked if name.endswith("/")]
        untracked = [name for name in untracked if not name.endswith("/")]
        staged = _names(run_git(self.root, "ls-files", "-z", "--stage"))
        submodules = [line.partition("\t")[2] for line in staged if line.startswith(_SUBMODULE)]
        for name in (it for it in (*inner, *submodules) if (self.root / it / ".git").exists()):
            repository = Repository(self.root / name)
            new, unwanted = repository.not_tracked()
            tracked = repository.tracked() if name in inner else []
            untracked += [f"{name}/{it}" for it in (*tracked, *new)]
            ignored += [f"{name}/{it}" for it in unwanted]
        return untracked, ignored

    def changed_files(self, old: str, new: str | None) -> list[str]:
        """Paths that differ between a commit and another, or the working tree for `None`."""
        ends = [old, new] if new else [old]
        # Refreshing the index is the one write that `diff` would make.
        diff = ["-c", "diff.autoRefreshIndex=false", "diff", "--no-ext-diff", "--no-renames"]
        lines = _names(run_git(self.root, *diff, "--numstat", "-z", *ends, "--"))
        changed = {line.split("\t", 2)[2] for line in lines}
        if new is None:
            changed.update(self.untracked())
        return sorted(changed)

    def export(self, commit: str, target: Path, timeout: float | None = None) -> None:
        """Writes a commit's files. `git archive` would drop those marked `export-ignore`."""
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": str(Path(folder) / "index")}
            whole = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]
            run_git(self.root, *whole, "read-tree", commit, env=index)
            write = ["checkout-index", "-a", "-f", f"--prefix={target}/"]
            run_git(self.root, *whole, *write, env=index, timeout=timeout)

    def share_history(self, commit: str, target: Path) -> None:
        """Makes an export a repository at that commit, for builds that ask git for a version."""
        common = self.root / self.text("rev-parse", "--git-common-dir")
        run_git(target, "init", "--quiet", "--template=")
        own = target / ".git"
        (own / "objects/info/alternates").write_text(f"{(common / 'objects').resolve()}\n")
        if (common / "shallow").exists():
            (own / "shallow").write_bytes((common / "shallow").read_bytes())
        tags = self.text("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (own / "packed-refs").write_text(f"{tags}\n" if tags else "", encoding="utf-8")
        (own / "HEAD").write_text(f"{commit}\n")
        run_git(target, "read-tree", commit)

    def submodules(self, commit: str) -> dict[str, str]:
        """Each submodule's path and the commit that it is pinned to."""
        entries = (
            e.split("\t", 1) for e in _names(run_git(self.root, "ls-tree", "-r", "-z", commit))
        )
        return {path: head.split()[2] for head, path in entries if head.startswith(_SUBMODULE)}

    def web_address(self) -> str | None:
        """The `origin` remote as an https address, without any credentials in it."""
        try:
            remote = self.text("remote", "get-url", "origin")
        except GitError:
            return None
        found = re.fullmatch(
            r"(?:https://(?:[^/]*@)?([\w.:-]+)/|(?:ssh://)?git@([\w.-]+)[:/])"
            r"([\w.-]+/[\w.-]+?)(?:\.git)?/?",
            remote,
        )
        return f"https://{found[1] or found[2]}/{found[3]}" if found else None
