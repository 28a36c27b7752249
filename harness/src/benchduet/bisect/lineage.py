from benchduet.bisect.search import commits_between
from benchduet.git import Repository

line = commits_between


def subject(repository: Repository, commit: str) -> str:
    return repository.text("show", "--no-patch", "--no-show-signature", "--format=%s", commit, "--")
