"""What `nvidia-smi` tells of a card, before a run and during it."""

import os
from types import SimpleNamespace

import pytest

from benchduet.errors import BenchduetError
from benchduet.measure import card as module
from benchduet.measure.gpu import CardWatch, require_gpu
from fake_smi import answer, card, client

EXCLUSIVE = {"compute_mode": "Exclusive_Process"}
FAR = 1 << 23  # Past Linux's highest process id, so it is of another namespace.
WORKER, STRANGER = FAR + 100, os.getppid()


@pytest.fixture
def machine(monkeypatch, tmp_path):
    it = SimpleNamespace(cards=[card()], clients=[], workers=set())
    it.env = {"CUDA_MPS_PIPE_DIRECTORY": str(tmp_path)}
    monkeypatch.setattr(module, "_smi", lambda *words: answer(words, it.cards, it.clients) or "")
    monkeypatch.setattr(module, "_workers", lambda: set(it.workers))
    monkeypatch.setattr(module, "_LOAD_LAGS", 0)
    return it


def watched(machine, *moments):
    watch = CardWatch(module._cards(), machine.env)
    for moment in moments:
        vars(machine).update(moment)
        watch.look()
    return " ".join(watch.notices())


@pytest.mark.parametrize(
    ("cards", "visible", "cause"),
    [
        ([card(**EXCLUSIVE)], None, "card 0 is Exclusive_Process.*nvidia-smi -i 0 -c DEFAULT"),
        ([card(compute_mode="Prohibited")], None, "Prohibited"),
        ([card(), card(1, **EXCLUSIVE)], "1,0", "card 1 is Exclusive"),
        ([card(), card(1, **EXCLUSIVE)], "GPU-1a", "card 1 is Exclusive"),
        ([card()], "1", "names card 1, and the last is 0"),
        ([card()], "", "hides every card"),
    ],
)
def test_a_card_that_two_sides_cannot_use_is_refused(machine, cards, visible, cause):
    machine.cards = cards
    named = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    with pytest.raises(BenchduetError, match=cause):
        require_gpu(machine.env | named)


@pytest.mark.parametrize(
    "cards",
    [
        [card(), card(1, **EXCLUSIVE)],
        [card(**EXCLUSIVE), card(1, name="Faster Card")],
        [card(compute_mode="[N/A]")],
    ],
    ids=["another card", "either may be first", "unknown"],
)
def test_a_mode_that_may_not_be_in_the_way_is_no_error(machine, cards):
    machine.cards = cards
    assert require_gpu(machine.env) is None


def test_the_multi_process_service_shares_an_exclusive_card(machine, tmp_path):
    (tmp_path / "control").touch()
    machine.cards = [card(**EXCLUSIVE)]
    machine.clients = [client(STRANGER, name="nvidia-cuda-mps-server")]
    require_gpu(machine.env)
    assert watched(machine, {}, {}) == ""


@pytest.mark.parametrize("spelling", ["throttle", "event"])
def test_throttling_is_noted_with_its_causes_and_how_often(machine, spelling):
    def cards(mask):
        it = card()
        del it["clocks_throttle_reasons.active"]
        return [it | {f"clocks_{spelling}_reasons.active": mask}]

    machine.cards = cards("0x0000000000000001")
    masks = "0x0000000000000004", "0x0000000000000002", "[N/A]", "0x0000000000000020"
    said = watched(machine, *({"cards": cards(mask)} for mask in masks))
    assert said.startswith("The card was throttled by its power limit and heat in 2 of 4 readings.")


def running(*pids, workers=(WORKER,), index=0):
    return {"clients": [client(pid, index) for pid in pids], "workers": set(workers)}


@pytest.mark.parametrize(
    ("moments", "shared"),
    [
        ([running(WORKER)] * 3, False),
        ([running(WORKER), *[running(WORKER, STRANGER)] * 2], True),
        ([running(STRANGER)] * 2, True),
        ([running(FAR)] * 3, False),
        ([running(FAR), running(FAR, workers=()), running(FAR + 1)] * 3, False),
        ([running(FAR, FAR + 1)] * 2, True),
        ([running(FAR, STRANGER, index=1)] * 2, False),
    ],
    ids=["alone", "joined", "first", "container", "ending", "container joined", "another card"],
)
def test_another_process_is_told_from_the_workers(machine, moments, shared):
    machine.cards = [card(), card(1)]
    assert ("Another process" in watched(machine, *moments)) == shared


@pytest.mark.parametrize("before", [running(FAR), {"cards": [card(**{"utilization.gpu": 60})]}])
def test_what_used_the_card_before_the_workers_is_another_process(machine, before):
    vars(machine).update(before)
    assert "Another process" in watched(machine)


def test_the_card_that_the_workers_use_is_the_one_that_counts(machine):
    machine.cards = [card(**{"clocks_throttle_reasons.active": "0x40"}), card(1)]
    assert watched(machine, running(WORKER, index=1)) == ""
