#!/usr/bin/env bash
# The action's first step: install.sh VENV [PYTHON] makes a private environment for benchduet,
# with the versions in action.lock. PYTHON is one more interpreter to try.
set -euo pipefail
venv=$1
source=$(cd "$(dirname "$0")/.." && pwd)
lock=$source/action.lock
[ "$(cat "$venv/made-from" 2>/dev/null)" != "$source" ] || exit 0

found=
for python in python3 python "${2:-}" python3.{14,13,12,11,10} \
    "${RUNNER_TOOL_CACHE:-.}"/Python/3.1*/*/bin/python; do
    "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || continue
    "$python" -I -m venv --clear --without-pip "$venv" || continue
    bin=$venv/bin
    [ ! -d "$venv/Scripts" ] || bin=$venv/Scripts # As on Windows.
    # Using that Python's own pip takes seconds less than installing one.
    pip=("$python" -I -m pip --python "$bin/python")
    if ! "${pip[@]}" --version >/dev/null 2>&1; then
        "$bin/python" -I -m ensurepip >/dev/null 2>&1 || continue
        pip=("$bin/python" -I -m pip)
    fi
    found=yes
    break
done
if [ -z "$found" ]; then
    echo "benchduet needs a Python 3.10 or later that has pip or ensurepip." \
        "Add actions/setup-python, or install python3-venv in the container." >&2
    exit 2
fi
pip+=(install --quiet --no-compile --disable-pip-version-check --require-hashes --requirement)

sed -n '/^uv==/,/[^\\]$/p' "$lock" >"$venv/uv.txt"
"${pip[@]}" "$venv/uv.txt"
# --directory keeps the project's own uv settings out. uv reads none of pip's, such as a mirror.
"$bin/uv" --directory "$venv" pip install --quiet --python "$bin/python" \
    --require-hashes --requirement "$lock" || "${pip[@]}" "$lock"

# Python writes the path, since on Windows it cannot read the form that bash gives it.
"$bin/python" -I -c '
import pathlib, sys, sysconfig
file = pathlib.Path(sysconfig.get_path("purelib"), "benchduet.pth")
file.write_text(str(pathlib.Path(sys.argv[1]).resolve()))' "$source/harness/src"
echo "$source" >"$venv/made-from"
