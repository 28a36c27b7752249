"""Keeps the history store or the dashboard on a branch, through a clone apart from the checkout."""

import os
import random
import time
from collections.abc import Callable
from pathlib import Path

from benchduet.errors import BenchduetError
from benchduet.git import GitError, run_git

_ATTEMPTS = 8
_TOKEN = "BENCHDUET_GIT_TOKEN"
# The token stays in the environment: never in a file, an address or a command line.
_HELPER = f'!f() {{ echo username=x-access-token; echo "password=${_TOKEN}"; }}; f'
_SETTINGS = (
    "credential.helper=",
    f"credential.helper={_HELPER}",
    "user.name=github-actions[bot]",
    "user.email=41898282+github-actions[bot]@users.noreply.github.com",
    "commit.gpgsign=false",
    "core.autocrlf=false",
    f"core.hooksPath={os.devnull}",
)


class DataBranch:
    def __init__(
        self, remote: str, branch: str, folder: Path, token: str = "", inside: str = "results"
    ) -> None:
        """`inside` is the one folder of the branch that is written to."""
        self._remote = remote
        self._branch = branch
        self._ref = f"refs/heads/{branch}"
        self._folder = folder
        self._token = token
        self._inside = inside
        self.store = folder / inside

    def _git(self, *args: str) -> str:
        options = [part for setting in _SETTINGS for part in ("-c", setting)]
        env = {"GIT_TERMINAL_PROMPT": "0", _TOKEN: self._token}
        try:
            return run_git(self._folder, *options, *args, env=env).decode(errors="replace").strip()
        except GitError as error:
            said = error.said.replace(self._token, "***") if self._token else error.said
            raise BenchduetError(
                f"git {args[0]} failed for the branch {self._branch}: {said}"
            ) from None

    def all_tips(self) -> set[str]:
        """The commits at which the remote's branches stand, this one's or any other's."""
        self._folder.mkdir(parents=True, exist_ok=True)
        listed = self._git("ls-remote", "--heads", "--", self._remote).splitlines()
        return {line.split()[0] for line in listed}

    def _tip(self) -> str | None:
        listed = self._git("ls-remote", "--", self._remote, self._ref).splitlines()
        return next((line.split()[0] for line in listed if line.endswith(f"\t{self._ref}")), None)

    def fetch(self, as_of: str | None = None) -> str | None:
        """Makes the folder the branch, and gives its commit; `None` while there is no branch.

        Shards pass one `as_of` time, so that a run recorded between their starts does not give
        them different durations to split by.
        """
        self._folder.mkdir(parents=True, exist_ok=True)
        self._git("init", "--quiet", "--template=")
        if not self._tip():
            return None
        depth = [] if as_of else ["--depth=1"]
        self._git("fetch", "--quiet", "--no-tags", *depth, "--", self._remote, self._ref)
        before = [f"--before={as_of}"] if as_of else []
        commit = self._git("rev-list", "-1", *before, "FETCH_HEAD")
        if commit:
            self._git("checkout", "--quiet", "--force", "--detach", commit)
            self._git("clean", "--quiet", "--force", "-d")
        return commit or None

    def record(
        self,
        add: Callable[[Path], None],
        message: str,
        sleep: Callable[[float], None] = time.sleep,
    ) -> bool:
        """Lets `add` write to the store and pushes that. If another job pushed first, repeats.

        Says whether there was anything to push.
        """
        attempt = 0
        while True:
            attempt += 1
            start = self.fetch()
            self.store.mkdir(parents=True, exist_ok=True)
            add(self.store)
            self._git("add", "--all", "--force", "--", self._inside)
            if self._git("diff", "--cached", "--name-only"):
                self._git("commit", "--quiet", "--message", message)
            elif start or attempt == 1:  # Otherwise a first commit still waits to be pushed.
                return False
            try:
                self._git("push", "--quiet", "--", self._remote, f"HEAD:{self._ref}")
                return True
            except BenchduetError as error:
                # A branch that has not moved means an outage or a refusal, not a race.
                if attempt == _ATTEMPTS or (attempt >= 3 and self._tip() == start):
                    raise BenchduetError(
                        f"{error} Give the job `contents: write`, and let it push to that branch. "
                        "The report is among the run's artifacts, for `benchduet history add`."
                    ) from error
            sleep(random.uniform(0, attempt))
