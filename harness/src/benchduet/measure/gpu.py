"""Asks `nvidia-smi` whether two sides can use a card, and what else happens to it meanwhile."""

import os
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchduet.errors import BenchduetError
from benchduet.sides.processes import MARKER, children_of, descendants_of

# NVML's bits. The others say that the card is idle, or that someone chose its clocks.
_THROTTLES = {
    0x04: "its power limit",
    0x08: "a hardware slowdown",
    0x60: "heat",
    0x80: "its power supply",
}
_THROTTLE_FIELDS = ("clocks_event_reasons.active", "clocks_throttle_reasons.active")  # 535, older.
_BUSY_PERCENT = 10
_LOAD_LAGS = 1.0  # The load is a mean over as much as the last second.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0
_PATIENCE = 20


@dataclass(frozen=True)
class _Gpu:
    index: str
    uuid: str
    name: str
    mode: str


def require_gpu(env: Mapping[str, str]) -> None:
    """Stops a run that would fail in every benchmark."""
    named = _first_named(env)
    if named in ("", "-1", "NoDevFiles"):  # The last is Slurm's.
        raise BenchduetError("--device cuda: CUDA_VISIBLE_DEVICES hides every card. Unset it.")
    cards = _cards()
    if not (cards or _has_driver()):
        raise BenchduetError(
            "--device cuda: this machine has no GPU. Use --device cpu, or a runner with a card; "
            "a container needs `--gpus all`."
        )
    if cards and named and named.isdecimal() and int(named) >= len(cards):
        raise BenchduetError(
            f"--device cuda: CUDA_VISIBLE_DEVICES names card {named}, and the last is "
            f"{len(cards) - 1}. Correct it, or unset it."
        )
    # Under the Multi-Process Service, both sides work through its one context.
    served = os.path.exists(f"{env.get('CUDA_MPS_PIPE_DIRECTORY', '/tmp/nvidia-mps')}/control")  # noqa: PTH110
    closed = ("prohibited",) if served else ("prohibited", "exclusive")
    first = _first_cards(cards, env)
    if first and all(card.mode.lower().startswith(closed) for card in first):
        raise BenchduetError(
            f"--device cuda: the compute mode of card {first[0].index} is {first[0].mode}, and "
            "the two sides are two processes that need it at once. As root, run "
            f"`nvidia-smi -i {first[0].index} -c DEFAULT`, or name another card in "
            "CUDA_VISIBLE_DEVICES."
        )


@contextmanager
def watching_gpu(env: Mapping[str, str], notices: list[str]) -> Iterator[None]:
    """Enter it before any worker starts. On leaving, it adds what disturbed the card."""
    if not (cards := _cards()):
        yield
        return
    watch, over = CardWatch(cards, env), threading.Event()

    def keep_looking() -> None:
        pause = _FIRST_PAUSE
        while not over.wait(pause):
            watch.look()
            pause = min(2 * pause, _LONGEST_PAUSE)

    thread = threading.Thread(target=keep_looking, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        notices += watch.notices()


class CardWatch:
    def __init__(self, cards: list[_Gpu], env: Mapping[str, str]) -> None:
        first = _first_cards(cards, env)
        self._default = {first[0].uuid} if len(first) == 1 else set()
        self._used: set[str] = set()
        self._ours: set[int] = set()
        self._unknown: set[tuple[str, int]] = set()
        self._unlisted = 0
        self._throttles: dict[str, list[int]] = defaultdict(list)
        self._field = next(filter(_of_cards, _THROTTLE_FIELDS), None)
        self._shared = _occupied()
        if self._shared:  # It may be the end of our own last run.
            time.sleep(_LOAD_LAGS)
            self._shared &= _occupied()
        self._note_throttles()

    def look(self) -> None:
        """A stranger has to be seen twice: once, it may be a worker that is just ending."""
        self._note_throttles()
        workers, clients = _workers(), _clients()
        self._ours.update(workers, descendants_of(os.getpid()))
        self._used |= {card for card, pid in clients if pid in self._ours}
        unknown = {(card, pid) for card, pid in clients if pid not in self._ours}
        stayed = unknown & self._unknown
        for card, pid in stayed:
            if psutil.pid_exists(pid) or sum(its == card for its, _ in stayed) > self._unlisted:
                self._shared.add(card)
        # In a container the driver gives the host's ids, so ours can only be counted.
        self._unknown, self._unlisted = unknown, len(workers - {pid for _, pid in clients})

    def _note_throttles(self) -> None:
        for card, mask in _of_cards(self._field).items() if self._field else ():
            with suppress(ValueError):  # `[N/A]`
                self._throttles[card].append(int(mask, 16))

    def notices(self) -> list[str]:
        """About the cards that the workers were seen on, or else the one that CUDA picks."""
        cards, found = self._used or self._default, []
        masks = [mask for card in cards for mask in self._throttles[card]]
        if causes := [why for bits, why in _THROTTLES.items() if any(it & bits for it in masks)]:
            count = sum(bool(mask & sum(_THROTTLES)) for mask in masks)
            found.append(
                f"The card was throttled by {' and '.join(causes)} in {count} of {len(masks)} "
                "readings. Both sides ran under that, but their times may be longer and noisier "
                "than usual."
            )
        if cards & self._shared:
            found.append(
                "Another process used the card during this run, which can slow and disturb both "
                "sides. Give the run a card of its own."
            )
        return found


def _smi(*arguments: str) -> str:
    """Nothing, if it is missing, fails, or does not know a field."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            ["nvidia-smi", *arguments],
            stderr=subprocess.DEVNULL,
            timeout=_PATIENCE,
            errors="replace",
        )
    return ""


def _query(subject: str, *fields: str) -> list[list[str]]:
    text = _smi(f"--query-{subject}={','.join(fields)}", "--format=csv,noheader,nounits")
    rows = (line.split(",", len(fields) - 1) for line in text.splitlines())
    return [[cell.strip() for cell in row] for row in rows if len(row) == len(fields)]


def _cards() -> list[_Gpu]:
    rows = _query("gpu", "index", "uuid", "compute_mode", "name")
    return [_Gpu(index, uuid, name, mode) for index, uuid, mode, name in rows]


def _of_cards(field: str) -> dict[str, str]:
    return {uuid: value for uuid, value in _query("gpu", "uuid", field)}  # noqa: C416


def _clients() -> list[tuple[str, int]]:
    """Each process that has a context, with its card. Their names stay out of the report."""
    rows = _query("compute-apps", "gpu_uuid", "pid", "process_name")
    return [
        (card, int(pid)) for card, pid, name in rows if pid.isdecimal() and "mps-server" not in name
    ]


def _occupied() -> set[str]:
    """A container may be shown no process of another, but it is shown their load."""
    loads = _of_cards("utilization.gpu").items()
    busy = {card for card, load in loads if load.isdecimal() and int(load) >= _BUSY_PERCENT}
    return busy | {card for card, _ in _clients()}


def _workers() -> set[int]:
    """With what they started."""
    found = set()
    for child in children_of(os.getpid()):
        with suppress(psutil.Error):
            if MARKER in child.environ():
                found.add(child.pid)
    return found


def _has_driver() -> bool:
    """`/dev/kfd` is AMD's, which torch also calls `cuda`."""
    return (
        "GPU" in _smi("-L") or any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/kfd").exists()
    )


def _first_named(env: Mapping[str, str]) -> str | None:
    visible = env.get("CUDA_VISIBLE_DEVICES")
    return None if visible is None else visible.partition(",")[0].strip()


def _first_cards(cards: list[_Gpu], env: Mapping[str, str]) -> list[_Gpu]:
    """Those that `cuda:0` may be. CUDA puts faster cards first, and `nvidia-smi` goes by slot."""
    named = _first_named(env) or "0"
    if not named.isdecimal():
        return [card for card in cards if card.uuid.startswith(named)]
    alike = len({card.name for card in cards}) == 1 or env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    return cards[int(named) :][:1] if alike else cards
