"""The report's page, in a real browser."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path
from urllib.parse import quote

import pytest

from benchduet.formats.report import read_report
from benchduet.model import Evidence, Flame, JudgedMetric, Memory, Routine, Verdict
from benchduet.notes import NoteCode, with_notes
from benchduet.render.pages.charts import distributions
from benchduet.render.pages.page import render_html
from benchduet.render.view import View
from browser import visit  # noqa: F401
from reports import HEAD, MIB, REPOSITORY, cause, eventful, report, row

# The project's example, and a release's report whose findings have many variants.
EXAMPLES = [
    *(Path(__file__).parents[3] / "results").glob("*.json"),
    Path(__file__).parents[1] / "data/released-10dac91/torchrl.json.gz",
]
MARKUP = '<a href="//x.test">$a$</a></script>##[x]'
FLAME = Flame(
    routines=(
        Routine(name="load", file="pkg/io.py", line=3),
        Routine(name="checksum", kind="native", file="pkg/fast.c", line=12, touched=True),
        Routine(name="parse", file="pkg/io.py", line=30),
        Routine(name="gone", file="pkg/io.py", line=50),
        Routine(name=MARKUP, file=MARKUP),
    ),
    frames=(
        (0, 0, 0, 0),
        (1, 1, 2e-4, 24e-4),
        (1, 2, 8e-4, 8e-4),
        (1, 3, 2e-4, 0),
        (0, 4, 8e-4, 8e-4),
    ),
    samples=(800, 800),
)


@pytest.fixture
def show(visit, tmp_path):  # noqa: F811
    numbers = count()

    def go(made, fragment="", phone=False):
        file = tmp_path / f"{next(numbers)}.html"
        file.write_text(render_html(made), encoding="utf-8")
        return visit(file.as_uri() + fragment, phone=phone)

    return go


def names(page):
    return page.locator("tbody tr:visible td:first-child > a").all_inner_texts()


def link_to(name):
    return "#benchmark=" + quote(f"test_suite.py::{name}", safe="")


def is_in_view(locator):
    return 0 <= locator.bounding_box()["y"] < locator.page.viewport_size["height"]


def test_the_table_sorts_and_filters(show):
    page = show(eventful())
    assert len(names(page)) == 13
    page.get_by_role("button", name="Head").click()
    assert names(page)[:2] == ["test_collect", "test_simple"]
    page.get_by_role("button", name="Head").click()
    assert names(page)[0] == "test_step_mdp[False]"
    assert set(names(page)[-3:]) == {"test_cql", "test_ppo", "test_old"}
    page.get_by_role("button", name="Name").click()
    assert names(page) == sorted(names(page))

    page.get_by_label("Filter by name").fill("STORAGE test_")
    assert names(page) == ["test_extend[LazyTensorStorage]", "test_sample[ListStorage]"]
    page.get_by_label("Filter by verdict").select_option("worsened")
    assert names(page) == ["test_extend[LazyTensorStorage]"]  # In memory only.
    assert page.locator("#shown").inner_text() == "1 of 13"


def test_the_address_holds_the_filter_and_back_undoes_it(show):
    page = show(eventful())
    search, verdict = page.get_by_label("Filter by name"), page.get_by_label("Filter by verdict")
    search.press_sequentially("storage")
    verdict.select_option("improved")
    assert page.url.endswith("#search=storage&verdict=improved")
    page.reload()
    assert (search.input_value(), verdict.input_value()) == ("storage", "improved")
    assert names(page) == ["test_sample[ListStorage]"]
    page.go_back()
    assert (search.input_value(), verdict.input_value(), len(names(page))) == ("storage", "", 2)
    page.go_back()
    assert (search.input_value(), len(names(page))) == ("", 13)


@pytest.mark.parametrize("phone", [False, True])
def test_a_link_opens_on_its_benchmark_wherever_that_stands(show, phone):
    odd = "test_x[a+b &c#d%41\t##[e]]"
    made = report(*eventful().benchmarks, row(odd, "improved", 0.9), row("test_quiet"))
    chosen = show(made, link_to(odd), phone).locator(".chosen")
    assert "10% faster" in chosen.inner_text() and is_in_view(chosen)
    chosen = show(made, link_to("test_quiet"), phone).locator("tr.chosen")
    assert "test_quiet" in chosen.inner_text() and is_in_view(chosen)
    page = show(made, link_to("test_lost"), phone)
    assert "no benchmark test_suite.py::test_lost" in page.locator("#missing").inner_text()
    page.locator(".headline").first.click()
    assert page.url.endswith(link_to("test_gae[vec-32-512]"))
    assert page.locator("#missing").is_hidden()


FOLLOW_LINKS = """() => [...document.querySelectorAll("a[href^='#benchmark=']")].map((link) => {
    link.click();
    const chosen = document.querySelector(".chosen"), { top } = chosen.getBoundingClientRect();
    const covered = document.querySelector("nav").getBoundingClientRect().bottom;
    return {
        asked: new URLSearchParams(link.hash.slice(1)).get("benchmark"),
        opened: decodeURIComponent(chosen.dataset.id),
        own: link.closest("tr") ? null : chosen.contains(link),
        inView: chosen.checkVisibility() && covered <= top && top < innerHeight - 20,
        text: chosen.innerText.slice(0, 600),
    };
})"""


@pytest.mark.parametrize("phone", [False, True])
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.name)
def test_every_link_of_an_example_opens_on_its_own_benchmarks_figures(show, example, phone):
    view = View(read_report(example))
    # A finding on the import has a row that the table lacks.
    shown = [*view.rows, *(row for it in view.findings for row in it.rows)]
    rows = {it.id: it for it in shown}
    followed = show(view.report, phone=phone).evaluate(FOLLOW_LINKS)
    assert len(followed) >= len(shown) and {it["asked"] for it in followed} == rows.keys()
    for it in followed:
        assert it["opened"] == it["asked"] and it["inView"] and it["own"] is not False, it
        numbers = view.numbers(rows[it["asked"]])
        assert any(number.headline in it["text"] for number in numbers), it


def test_a_rows_second_finding_has_a_link_of_its_own(show):
    grown = Memory(base=MIB, head=9 * MIB, verdict=Verdict.WORSENED)
    page = show(report(row("t", "improved", 0.8, memory=grown)), link_to("t"))
    assert "20% faster" in page.inner_text(".chosen h3")
    page.locator("tbody").get_by_role("link", name="more memory").click()
    assert page.url.endswith(link_to("t") + "&metric=memory")
    page.reload()
    assert "8.00 MiB more memory" in page.inner_text(".chosen h3")


def test_a_link_finds_a_short_name_a_tests_variants_and_a_row_that_was_left_out(show):
    chosen = show(eventful(), "#benchmark=test_rollout").locator(".chosen")
    assert "9.0% slower" in chosen.inner_text() and is_in_view(chosen)
    page = show(eventful(), "#benchmark=test_step_mdp")
    assert names(page) == ["test_step_mdp[True]", "test_step_mdp[False]"]
    for made in (eventful(), report(eventful().benchmarks[-1])):
        chosen = show(made, link_to("test_far_away")).locator(".chosen")
        assert "Not measured. Not affected." in chosen.inner_text() and is_in_view(chosen)


@pytest.mark.parametrize("phone", [False, True])
def test_the_search_is_always_at_hand_and_its_rows_show_their_times(show, phone):
    page = show(eventful(), link_to("test_cql"), phone)
    assert is_in_view(page.locator("#search"))
    page.keyboard.type("/collect")
    found = page.locator("tbody tr:visible")
    assert is_in_view(found) and all(it in found.inner_text() for it in ("900.0 ms", "954.0 ms"))
    page.keyboard.press("Enter")
    assert page.inner_text(":focus") == "test_collect"


def test_each_tile_counts_the_rows_that_its_filter_shows(show):
    less = Memory(base=9 * MIB, head=MIB, verdict=Verdict.IMPROVED)
    page = show(report(*eventful().benchmarks, row("test_lean", memory=less)))
    counts = {}
    for tile in page.locator(".counts a").all():
        number, word = tile.inner_text().split(None, 1)
        tile.click()
        assert len(names(page)) == int(number)
        counts[word] = int(number)
    assert (counts["improved"], counts["unchanged"], counts["in all"]) == (2, 1, 14)


def test_a_finding_says_what_its_figures_are_and_why_it_has_no_evidence(show):
    grown = Memory(base=MIB, head=9 * MIB, verdict=Verdict.WORSENED)
    once = Evidence(text="`f` calls `g` 1 time, was 0.", base=0, head=1, unit="calls")
    made = report(
        row("test_why", "worsened", 3, evidence=(cause("f"), once)),
        row("test_bare", "worsened", 2, pairs=(2, 2)),
        with_notes(row("test_big", "inconclusive", 1.04, memory=grown), [NoteCode.APART()]),
        interrupted=True,
    )
    page = show(made)
    why, bare, big = page.locator(".finding").all_inner_texts()
    assert "estimates from a profiler" in why and "1 call\n" in why
    assert "interrupted before it was profiled" in bare
    assert "raised the memory in use" in big and "noisier" not in big
    assert "5%" in page.locator("header").inner_text()
    assert "5%" not in page.locator("footer").inner_text()
    saved = show(replace(made, method="files")).locator(".finding").nth(1)
    assert "Saved results hold no profiles" in saved.inner_text()


def test_an_interval_shows_where_it_runs_off_the_scale(show):
    ends = {"a": (0.5, 3), "b": (1.01, 3), "c": (0.99, 1.1)}
    page = show(report(*(row(n, "inconclusive", 1.05, interval=it) for n, it in ends.items())))
    arrows = "it => ['::before', '::after'].map(end => getComputedStyle(it, end).content != 'none')"
    drawn = [it.evaluate(arrows) for it in page.locator(".whisker").all()]
    assert drawn == [[True, True], [False, True], [False, False]]


def test_metrics_are_shown_with_their_units(show):
    fps = JudgedMetric(
        name="fps",
        base=200,
        head=160,
        ratio=0.8,
        verdict=Verdict.WORSENED,
        unit="frames/s",
        better="higher",
    )
    steady = JudgedMetric(name="queries", base=3, head=3, verdict=Verdict.UNCHANGED)
    page = show(report(row("track_fps", "worsened", metrics=(fps,)), row("t", metrics=(steady,))))
    untimed, timed = page.locator("tbody tr").all()
    cells = untimed.locator("td").all_inner_texts()
    assert cells[1:] == ["▲ worsened", "down 20%", "", "200 frames/s", "160 frames/s"]
    assert float(untimed.locator(".whisker b").evaluate("it => it.style.left")[:-1]) > 50
    assert "queries: 3, was 3 (unchanged)" in timed.inner_text()
    finding = page.locator(".finding").inner_text()
    assert "Higher is better" in finding and "nothing to profile" in finding


def with_flame(flame=FLAME):
    holder = row("test_load", "worsened", 2, flame=flame, profile="test_suite.py::test_load")
    return report(
        holder, row("test_also", "worsened", 1.5, profile=holder.id), *eventful().benchmarks
    )


def frames(figure):
    """By caption: the width as a share of the graph's, and the colour's red, green and blue."""
    figure.locator(".frame").first.wait_for()
    return dict(
        figure.locator(".frame").evaluate_all("""all => all.map(it => {
            const pen = new OffscreenCanvas(1, 1).getContext("2d");
            pen.fillStyle = getComputedStyle(it).backgroundColor;
            pen.fillRect(0, 0, 1, 1);
            const width = Math.round(100 * it.offsetWidth / it.parentNode.offsetWidth);
            return [it.textContent, [width, [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)]]];
        })""")
    )


def spot(figure, caption):
    box = figure.locator(".frame", has_text=caption).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_flame_graph_has_its_height_before_it_is_drawn_so_a_linked_card_stays_put(show):
    deep = replace(FLAME, frames=tuple((depth, 0, 1e-4, 2e-4) for depth in range(40)))
    page = show(report(*(row(f"t{n}", "worsened", 9 - n, flame=deep) for n in range(6))))
    assert page.locator(".flame").last.locator(".frame").count() == 0
    height = page.evaluate("document.documentElement.scrollHeight")
    page.locator("tbody a").last.click()
    assert "load" in frames(page.locator(".chosen .flame"))
    assert is_in_view(page.locator(".chosen"))
    assert page.evaluate("document.documentElement.scrollHeight") == height


def test_a_group_shows_its_largest_changes_flame_graph_and_a_link_opens_a_members(show):
    least = row("t[a]", "worsened", 1.3, flame=FLAME, evidence=(cause("f"),))
    page = show(report(least, row("t[b]", "worsened", 1.5, flame=FLAME)), link_to("t[a]"))
    assert "t[b]" in page.inner_text(".finding > .flame h4")
    assert "t[a]" in page.inner_text(".chosen .flame h4")
    assert "parse" in frames(page.locator(".chosen .flame"))


def test_a_flame_graph_follows_the_pointer_and_the_keyboard(show):
    page = show(with_flame(), link_to("test_load"))
    figure = page.locator(".chosen .flame")
    figure.locator(".frame", has_text="parse").hover()
    assert figure.locator(".reading b").inner_text() == "parse"
    page.mouse.move(0, 0)
    figure.locator(".frames").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert list(frames(figure)) == ["one call", "load", "parse"]
    page.keyboard.press("Escape")
    assert frames(figure)["parse"][0] == 20


def test_a_flame_graph_shows_the_difference_and_can_be_searched_zoomed_and_saved(show):
    page = show(with_flame(), link_to("test_also"))
    figure = page.locator(".chosen .flame")
    assert "test_load, which has the same cause" in figure.inner_text()
    drawn = frames(figure)
    assert [drawn[it][0] for it in ("one call", "load", "✎ checksum", "parse")] == [100, 80, 60, 20]
    (red, _, blue), grey = drawn["✎ checksum"][1], drawn["parse"][1]
    assert red > 2 * blue and max(grey) - min(grey) < 20
    assert MARKUP in drawn and figure.locator(".frames a").count() == 0

    figure.get_by_label("Whose time").select_option("0")
    assert frames(figure)["gone"][0] == 10 and frames(figure)["gone"][1][2] > 230
    figure.get_by_label("Whose time").select_option("1")
    figure.get_by_label("Find a function").fill("FAST.c")
    assert figure.locator("output").inner_text() == "60% of the time"
    assert frames(figure)["✎ checksum"][1] != drawn["✎ checksum"][1]

    page.mouse.click(*spot(figure, "checksum"))
    assert {name: it[0] for name, it in frames(figure).items()} == dict.fromkeys(
        ["one call", "load", "✎ checksum"], 100
    )
    assert "2.40 ms, was 200 μs: 12× slower" in figure.locator(".reading").inner_text()
    assert figure.locator(".reading a").get_attribute("href").endswith(f"{HEAD}/pkg/fast.c#L12")
    page.mouse.dblclick(*spot(figure, "load"))
    assert frames(figure)["load"][0] == 80 and len(page.context.pages) == 1

    with page.expect_download() as download:
        figure.get_by_role("button", name="Save for speedscope").click()
    profiles = json.loads(download.value.path().read_text())["profiles"]
    assert [it["name"] for it in profiles] == ["test_load (base)", "test_load (head)"]


def test_on_a_phone_a_tap_gives_a_frames_values_and_a_swipe_scrolls(show):
    unsampled = replace(FLAME, samples=None, notes=("It needs `ptrace`.",))
    page = show(with_flame(unsampled), link_to("test_load"), phone=True)
    figure = page.locator(".chosen .flame")
    figure.scroll_into_view_if_needed()
    assert "Python profile" in figure.inner_text() and "It needs ptrace." in figure.inner_text()
    before, top = frames(figure), page.evaluate("scrollY")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    x, y = spot(figure, "load")
    finger = page.context.new_cdp_session(page)
    for n, kind in enumerate(["touchStart", *["touchMove"] * 4, "touchEnd"]):
        points = [{"x": x, "y": y - 20 * n}] * (kind != "touchEnd")
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function("top => scrollY > top + 30", arg=top)
    assert frames(figure) == before
    page.wait_for_function("() => window.was === (window.was = scrollY)", polling=200)
    figure.scroll_into_view_if_needed()
    page.touchscreen.tap(*spot(figure, "parse"))
    figure.get_by_text("800 μs, was 800 μs").wait_for()
    assert frames(figure)["parse"][0] >= 99


def test_a_finding_is_drawn_in_light_and_dark_and_on_a_phone(show):
    page = show(eventful())
    finding = page.locator(".finding").first
    base, head = (finding.locator(f"svg.{side} rect") for side in ("base", "head"))
    assert base.last.bounding_box()["x"] < head.first.bounding_box()["x"]
    link = finding.locator(".evidence a").get_attribute("href")
    assert link == f"{REPOSITORY}/blob/{HEAD}/rl/value.py#L212"

    red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(red) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(red) < 50
    page.emulate_media(color_scheme="light")

    name = f"<img src=x>{'long' * 50}"
    page = show(report(row(name, "worsened", 2), title=name), phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert names(page) == [name] and page.locator("img").count() == 0


def test_a_page_with_flame_graphs_stays_small():
    assert len(render_html(with_flame())) < 100_000


def test_one_stall_does_not_flatten_a_distribution():
    steady = row("t", "worsened", 1.1)
    stalled = type(steady.head)(mean=steady.head.mean, samples=(*steady.head.samples, 5.0))
    chart = distributions(row("t", "worsened", 1.1, head=stalled))
    assert all(len(side.bars) > 10 for side in chart.sides)
