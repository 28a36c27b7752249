"""Package indexes and git sources for tests: folders, and a loopback server with a password."""

import base64
import os
import subprocess
import sys
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchduet.sides.cache import Cache
from benchduet.sides.environments.interpreters import inspect_python

PASSWORD = "hunter2-of-the-index"
BACK_END = """
import zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/gears-1.0-py3-none-any.whl", "w") as wheel:
        wheel.write("gears.py")
        info = "gears-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", open("METADATA").read())
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "")
    return "gears-1.0-py3-none-any.whl"
"""


def metadata(name, version, needs):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    return "\n".join([*lines, *(f"Requires-Dist: {it}" for it in needs)]) + "\n"


def publish(index, name, version, needs=()):
    """Adds a wheel whose module says which index and version it is from."""
    (folder := index / name).mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}.py", f"FROM = '{index.name} {version}'")
        wheel.writestr(f"{info}/METADATA", metadata(name, version, needs))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "")
    links = (f'<a href="{it.name}">{it.name}</a>' for it in folder.glob("*.whl"))
    (folder / "index.html").write_text("".join(links))
    return path


def source_of_gears(says, needs=(), folder="libs/gears"):
    system = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n'
    files = {"pyproject.toml": system, "own.py": BACK_END, "gears.py": f"FROM = '{says}'"}
    files["METADATA"] = metadata("gears", "1.0", needs)
    return {f"{folder}/{name}": text for name, text in files.items()}


def origin(python, module="gears"):
    """What `publish` or `source_of_gears` wrote in the module that this interpreter imports."""
    command = [python.path, "-c", f"import {module}; print({module}.FROM)"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


class _Guarded(SimpleHTTPRequestHandler):
    def send_head(self):
        wanted = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] == f"Basic {wanted}":
            return super().send_head()
        return self.send_error(401)

    def log_message(self, *_):
        pass


@contextmanager
def served(folder):
    """Gives the host and port."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Guarded, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture(autouse=True)
def no_outside_index(monkeypatch, tmp_path):
    """The default index is the folder `public`, and no setting of this machine counts."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "public").mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "public").as_uri())
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv-cache"))
    monkeypatch.setenv("BENCHDUET_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def cache(no_outside_index):
    made = Cache()
    yield made
    made.close()


@pytest.fixture(scope="session")
def bare(tmp_path_factory):
    """An interpreter with no packages."""
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return inspect_python(str(folder / "bin/python"))
