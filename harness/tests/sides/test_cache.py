import os
import threading

import pytest

from benchduet.errors import BenchduetError
from benchduet.sides.cache import Cache


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHDUET_CACHE", str(tmp_path / "project-cache"))
    monkeypatch.setenv("BENCHDUET_CACHE_SIZE", "2.5K")


def fill(folder):
    (folder / "data").write_bytes(bytes(1024))
    return True


def use(name, make=fill):
    cache = Cache()
    try:
        return cache.use(name, make)
    finally:
        cache.close()


def names():
    return {entry.path.name for entry in Cache().entries()}


def test_the_least_recently_used_entry_goes_when_the_cap_is_passed():
    for age, name in enumerate(["old", "kept"]):
        os.utime(next(use(name).glob(".*")), (age + 1, age + 1))
    use("new")
    assert names() == {"kept", "new"}


def test_a_half_made_entry_is_made_again():
    def fail(folder):
        (folder / "half").touch()
        raise OSError

    with pytest.raises(OSError):
        Cache().use("side", fail)
    assert not (use("side") / "half").exists()


def test_runs_at_once_make_an_entry_once():
    made = []
    runs = [
        threading.Thread(target=use, args=("side", lambda f: made.append(f) or fill(f)))
        for _ in range(6)
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert len(made) == 1 and (made[0] / "data").exists()


def test_clear_spares_an_entry_in_use_and_files_that_are_not_ours(project):
    use("idle")
    running = Cache()
    running.use("busy", fill)
    (project.cache / "notes.txt").touch()
    done = project.benchduet("cache", "clear")
    assert done.returncode == 0 and "Kept busy" in done.stderr
    assert names() == {"busy"} and (project.cache / "notes.txt").exists()
    running.close()


def test_a_cap_that_is_no_size_is_named(monkeypatch):
    monkeypatch.setenv("BENCHDUET_CACHE_SIZE", "big")
    with pytest.raises(BenchduetError, match="BENCHDUET_CACHE_SIZE"):
        Cache()


def test_a_library_that_a_killed_linker_left_is_removed_from_the_compiled_code():
    contents = {"empty.so": b"", "headless.so": bytes(64) + b"code", "whole.so": b"\x7fELF"}
    cache = Cache()
    folder = cache.compiled_code()
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    assert [file.name for file in cache.compiled_code().glob("*.so")] == ["whole.so"]
    cache.close()
