from dataclasses import replace

import pytest

from benchduet.judge.gate import status_of, trips_gate
from benchduet.judge.merge import merge_reports
from benchduet.model import Edited, Shard, Verdict
from benchduet.render.comment.markdown import render_markdown
from benchduet.render.console.terminal import render_terminal
from benchduet.render.pages.page import render_html
from reports import HEAD, REPOSITORY, report, row


def edited(name, benchmarks=(), verdict=None, **fields):
    verdict = verdict and Verdict(verdict)
    fields = {"file": "shop/cart.py", "line": 7, **fields}
    return Edited(name=name, benchmarks=benchmarks, verdict=verdict, **fields)


SLOWER = edited(
    "invoice", verdict="worsened", tests=("t.py::test_a",), ratio=4, base=0.001, head=0.004
)


def test_the_headline_counts_the_functions_and_the_others_are_linked():
    functions = edited("total", ("a",)), edited("export"), edited("sync", None)
    comment = render_markdown(
        report(row("a"), row("b"), edited=functions, unfollowed={"fast.c": "native"})
    )
    assert "No change in 2 benchmarks. They are seen to run 1 of the 3 functions" in comment
    assert f"Not measured: [`export`]({REPOSITORY}/blob/{HEAD}/shop/cart.py#L7)" in comment
    assert "Not known to be measured: [`sync`]" in comment
    assert "native code in `fast.c`" in comment


def test_no_change_is_said_only_of_rows_that_are_all_unchanged():
    rows = row("a"), row("b", "inconclusive", 1.07)
    comment = render_markdown(report(*rows, edited=(edited("total", ("a",)),)))
    assert "The benchmarks run the one function that this change edits." in comment
    assert "No change" not in comment


@pytest.mark.parametrize("render", [render_markdown, render_terminal, render_html])
def test_a_finding_names_its_tests_and_users_text_stays_text(render):
    odd = edited("<b>\x1b[2J", file="<i>.py", reason="<script>")
    text = render(report(edited=(SLOWER, odd), tests=True))
    assert "4.0× slower in unit tests" in text
    assert "t.py::test_a" in text
    assert "--only shop/cart.py::invoice" in text
    assert "\x1b" not in text
    assert render is render_terminal or "as <script>" not in text


@pytest.mark.parametrize(
    ("functions", "unfollowed", "status"),
    [
        ((), {}, "ok"),
        ((), {"fast.c": "native"}, "inconclusive"),
        ((edited("f", verdict="unchanged"),), {}, "ok"),
        ((edited("f", verdict="unchanged"), edited("g")), {}, "inconclusive"),
        ((SLOWER,), {}, "warning"),
    ],
)
def test_with_no_benchmarks_ok_takes_a_verdict_on_every_function(functions, unfollowed, status):
    made = report(edited=functions, unfollowed=unfollowed, tests=True)
    assert status_of(made) == status
    assert not trips_gate(made)
    assert trips_gate(replace(made, tests_gate=True)) == (status == "warning")


def test_shards_join_their_benchmarks_and_a_missing_one_leaves_the_rest_unknown():
    first = edited("f", ("a",)), edited("g"), edited("h"), SLOWER
    second = edited("f", ("b",)), edited("g"), edited("h", None), edited("invoice")

    def merged(count):
        parts = [
            report(row(name), edited=functions, shard=Shard(index=index, count=count))
            for index, name, functions in ((2, "b", second), (1, "a", first))
        ]
        return {it.name: (it.benchmarks, it.verdict) for it in merge_reports(parts).edited}

    assert merged(2) == {
        "f": (("a", "b"), None),
        "g": ((), None),
        "h": (None, None),
        "invoice": ((), "worsened"),
    }
    assert merged(3)["g"] == (None, None)
