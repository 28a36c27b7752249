"""Real profiles of two versions of a small module, taken in this process."""

import runpy
import textwrap
from contextlib import nullcontext

from benchduet.diff.changes import Diff
from benchduet.explain.evidence import explain
from benchduet.measure.workers.remote import decode_reply
from benchduet.worker.instruments.compiling import CompileWatch
from benchduet.worker.messages import Observed, encode
from benchduet.worker.profiling.profile import profile_calls


def profile_of(root, source, calls=8):
    """Profiles the `work` function that the source defines."""
    root.mkdir()
    (root / "lib.py").write_text(textwrap.dedent(source))
    watch = CompileWatch(str(root))
    work = runpy.run_path(str(root / "lib.py"))["work"]
    work()
    watch.timing_starts()
    profile = profile_calls(lambda: nullcontext(work), calls, str(root))
    profile.compilation = watch.summary(lambda: nullcontext(work))
    return decode_reply(encode(Observed(profile=profile))).profile


def evidence_for(folder, base, head, *, ratio, seconds=1e-4):
    profiles = profile_of(folder / "base", base), profile_of(folder / "head", head)

    def sources(path):
        return (folder / "base" / path).read_bytes(), (folder / "head" / path).read_bytes()

    return explain(*profiles, Diff(sources), ratio=ratio, seconds=seconds)


def line_of(source, text):
    return next(n for n, line in enumerate(source.splitlines(), start=1) if text in line)
