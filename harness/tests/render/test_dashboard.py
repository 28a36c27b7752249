"""The dashboard in a real browser, on a desktop and a phone."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from benchduet.cli.main import main
from benchduet.history.intake import run_of_report
from benchduet.history.starts import start_named
from benchduet.history.store import add_run
from benchduet.model import Evidence
from benchduet.render.console.listing import render_json, render_terminal
from benchduet.render.links import anchor
from benchduet.render.pages.dashboard import render_dashboard
from browser import visit  # noqa: F401
from histories import (
    FILE,
    commit,
    date,
    history_of,
    noisy,
    paired,
    side,
    single,
    with_memory,
    with_rows,
)

HOME = "https://example.invalid/owner/name"
MARKUP = "test_z[</script><img src=x onerror=document.title='run'> a+b&c=%41#]"
expect.set_options(timeout=30_000)


def reports(count=20):
    for n, time in enumerate(noisy([1e-3] * count)):
        seconds = {f"test_flat_{k}": time for k in range(20)} | {MARKUP: time}
        seconds["test_stepped"] = time * (1.25 if n >= 10 else 1)
        seconds["test_reverted"] = time * (1.5 if 6 <= n < 14 else 1)
        yield single(side(n, cpu=("Alpha", "<b>Beta</b>")[n % 2]), seconds, repository=HOME)
        on_gpu = paired(n - 1, n, {"test_creeping": 1.02}, device="cuda")
        grown = with_memory(on_gpu, *(10 if it < 15 else 30 for it in (n - 1, n)))
        yield with_rows(grown, evidence=(Evidence(text="`load` allocates more."),) * (n == 15))


@pytest.fixture(scope="module")
def dashboard(visit, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("dashboard")
    for report in reports():
        add_run(folder, run_of_report(report))
    file = folder / "site/index.html"
    assert main(["history", "dashboard", "--store", str(folder), "--output", str(file)]) == 0
    return lambda place="", phone=False: visit(file.as_uri() + place, phone)


def link(name, device="cpu"):
    return anchor(f"{FILE}::{name}", device)


def chart_in(page):
    chart = page.locator(".linked .chart").first
    chart.locator("svg").wait_for()
    return chart


def spot(chart, across):
    box = chart.locator(".area").bounding_box()
    return box["x"] + across * box["width"], box["y"] + box["height"] / 2


def dates(chart):
    return sorted(chart.locator(".date").all_text_contents())


def names(page):
    return page.locator("#benchmarks .benchmark:visible h3 a").all_inner_texts()


def test_changes_come_first_with_their_evidence_and_only_charts_in_view_are_drawn(dashboard):
    page = dashboard()
    lately = page.locator("#lately")
    assert "25% slower" in lately.inner_text() and "test_creeping" in lately.inner_text()
    assert lately.locator(f'a[href="{HOME}/commit/{commit(10)}"]').count() == 1
    for text, said in (("memory", "load allocates more"), ("test_stepped", "None is stored")):
        event = lately.locator(".event", has_text=text)
        event.get_by_text("Evidence", exact=True).click()
        assert said in event.inner_text()
    page.locator("svg").first.wait_for()
    assert page.locator(".benchmark").last.locator("svg").count() == 0


@pytest.mark.parametrize("phone", [False, True])
def test_a_link_opens_on_its_benchmark_whose_name_stays_text(dashboard, phone):
    page = dashboard(link(MARKUP), phone)
    chart = chart_in(page)
    expect(page.locator(".linked h3 a")).to_be_in_viewport()
    assert page.inner_text(".linked h3 a") == MARKUP
    assert page.get_attribute(".linked h3 a", "href") == link(MARKUP)
    assert chart.locator(".legend button").all_inner_texts() == ["● Alpha", "○ <b>Beta</b>"]
    assert (page.title(), page.locator("img").count()) == ("Benchmark history", 0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_link_outlasts_more_runs_and_a_moved_file(visit, tmp_path):  # noqa: F811
    seconds = {"test_new": 1, "test_flat_9": 1e-3}
    later = [*reports(), single(side(20), seconds, file="perf/test_speed.py")]
    (tmp_path / "index.html").write_text(render_dashboard(history_of(later), ""), encoding="utf-8")
    page = visit((tmp_path / "index.html").as_uri() + link("test_flat_9"))
    expect(page.locator(".linked .id")).to_have_text("perf/test_speed.py::test_flat_9")
    expect(page.locator(".linked h3")).to_be_in_viewport()


def test_a_link_to_an_unknown_benchmark_says_so(dashboard):
    assert "no benchmark" in dashboard(link("test_gone")).inner_text("#lost")


def test_the_address_holds_the_filter_and_back_undoes_it(dashboard):
    page = dashboard()
    page.click("[data-show=worsened]")
    page.locator("#search").press_sequentially("rev")
    assert names(page) == ["test_reverted"] and "test_stepped" not in page.inner_text("#lately")
    copied = page.url
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    assert len(names(page)) == 3
    page.go_back()
    expect(page.locator("[data-show=worsened]")).to_have_attribute("aria-pressed", "false")
    assert page.inner_text("#count") == "24 of 24"
    page = dashboard(copied[copied.index("#") :])
    assert (page.input_value("#search"), names(page)) == ("rev", ["test_reverted"])
    assert page.inner_text("#tiles [aria-pressed=true]") == "1 worsened"


@pytest.mark.parametrize("width", [620, 700, 900])
def test_the_header_never_covers_the_name_that_a_link_leads_to(dashboard, width):
    page = dashboard()
    usual = page.viewport_size
    page.set_viewport_size({"width": width, "height": 720})
    try:
        page = dashboard(link("test_flat_3"))
        header, name = (page.locator(it).bounding_box() for it in ("header", ".linked h3"))
    finally:
        page.set_viewport_size(usual)
    assert 0 <= name["y"] - (header["y"] + header["height"]) < 40


@pytest.mark.parametrize("phone", [False, True])
def test_a_change_in_a_metric_links_to_that_metrics_chart(dashboard, phone):
    page = dashboard(phone=phone)
    page.locator("#lately li", has_text="memory").get_by_role("link").click()
    expect(page.locator(".chart.chosen figcaption")).to_contain_text("memory, MiB")
    expect(page.locator(".chart.chosen .plot")).to_be_in_viewport(ratio=0.99)


def test_the_search_finds_metrics_and_commits_and_a_link_takes_a_short_name(dashboard):
    page = dashboard("#benchmark=test_stepped")
    assert page.inner_text(".linked h3 a") == "test_stepped"
    page.keyboard.type("/memory")
    assert names(page) == ["test_creeping"] and page.locator("#creep").is_hidden()
    page.fill("#search", commit(6)[:7])
    assert names(page) == ["test_reverted"]
    assert page.locator("#lately .size:visible").inner_text().endswith("slower")


def test_each_tile_counts_what_its_filter_shows(dashboard):
    page = dashboard()
    for kind, count in {"worsened": 3, "improved": 1, "crept": 1, "unchanged": 21}.items():
        page.click(f"[data-show={kind}]")
        assert page.inner_text(f"[data-show={kind}]") == f"{count} {kind}"
        assert len(names(page)) == count


def test_a_zoom_has_dates_outlasts_scrolling_and_a_double_click_resets_it(dashboard):
    page = dashboard(link("test_stepped"))
    chart, address = chart_in(page), page.url
    assert chart.locator(".step").text_content() == "25% slower"
    assert "double-click to reset" in chart.inner_text()
    whole = dates(chart)
    page.mouse.move(*spot(chart, 0.1))
    page.mouse.down()
    page.mouse.move(*spot(chart, 0.25), steps=3)
    page.mouse.up()
    expect(chart.locator(".step")).to_have_count(0)
    assert len(dates(chart)) >= 2 and date(0) < min(dates(chart)) < max(dates(chart)) < date(6)
    zoomed, top = dates(chart), page.evaluate("scrollY")
    page.locator("footer").scroll_into_view_if_needed()
    page.locator(".benchmark").last.locator("svg").wait_for()
    page.evaluate("(top) => scrollTo(0, top)", top)
    assert dates(chart) == zoomed
    page.mouse.dblclick(*spot(chart, 0.5))
    expect(chart.locator(".step")).to_have_count(1)
    assert dates(chart) == whole and len(whole) >= 4
    assert (page.url, len(page.context.pages)) == (address, 1)


def test_a_kept_point_returns_after_hovering_and_the_legend_hides_a_machine(dashboard):
    page = dashboard(link("test_stepped"))
    chart = chart_in(page)
    page.mouse.click(*spot(chart, 0.02))
    page.mouse.move(*spot(chart, 0.98))
    expect(chart.locator(".reading")).to_contain_text("2025-01-20")
    page.mouse.move(0, 0)
    expect(chart.locator(".reading a")).to_have_attribute("href", f"{HOME}/commit/{commit(0)}")
    page.keyboard.press("ArrowRight")
    expect(chart.locator(".reading")).to_contain_text("2025-01-02 · <b>Beta</b>")
    chart.get_by_role("button", name="Alpha").click()
    page.mouse.click(*spot(chart, 0.92))
    expect(chart.locator(".reading")).to_contain_text("<b>Beta</b>")


def test_on_a_phone_a_tap_shows_values_and_a_swipe_scrolls(dashboard):
    page = dashboard(link("test_stepped"), phone=True)
    chart, address = chart_in(page), page.url
    assert "Tap a point" in chart.inner_text() and "Drag" not in chart.inner_text()
    page.touchscreen.tap(*spot(chart, 0.97))
    expect(chart.locator(".reading")).to_contain_text(re.compile(r"1\.2\d* ms .* 2025-01-20"))
    assert (page.url, len(page.context.pages)) == (address, 1)
    before, (x, y), top = dates(chart), spot(chart, 0.7), page.evaluate("scrollY")
    finger = page.context.new_cdp_session(page)
    for n, kind in enumerate(["touchStart", *["touchMove"] * 4]):
        at = {"x": x - 8 * n, "y": y - 20 * n}
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [at]})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("(top) => scrollY > top + 30", arg=top)
    assert dates(chart) == before and len(before) >= 2


def test_a_paired_chart_marks_its_base_creep_has_dates_and_memory_has_a_chart(dashboard):
    page = dashboard(link("test_creeping", "cuda"))
    chart, card = chart_in(page), page.locator(".linked")
    assert chart.locator(".legend .base").inner_text() == f"base {commit(-1)[:7]}"
    assert chart.locator(".band").text_content() == "creep"
    for part in (card, page.locator("#creep")):
        assert "2024-12-31 to 2025-01-20" in part.inner_text()
    page.mouse.move(*spot(chart, 0.99))
    expect(chart.locator(".reading b")).to_have_text("148.6%")
    memory = card.locator(".chart", has_text="memory, MiB")
    memory.scroll_into_view_if_needed()
    expect(memory.locator(".step")).to_have_text("up 3.0×")


def test_a_single_run_is_drawn_and_not_called_unchanged(visit, tmp_path):  # noqa: F811
    history = history_of([single(replace(side(0), machine=None), {"test_a": 1.0})])
    (tmp_path / "index.html").write_text(render_dashboard(history, ""), encoding="utf-8")
    page = visit((tmp_path / "index.html").as_uri() + link("test_a"))
    page.mouse.move(*spot(chart_in(page), 0.5))
    expect(page.locator(".reading b")).to_have_text("1 s")
    assert page.inner_text("[data-show=unjudged]") == "1 with too few runs"


def test_a_small_step_of_the_whole_suite_comes_first(visit, tmp_path):  # noqa: F811
    def ratios(n):
        return {f"test_{k}": 1.04 if n == 12 else 1 + (n + k) % 3 / 1000 for k in range(30)}

    history = history_of([paired(n - 1, n, ratios(n)) for n in range(24)])
    said, where = render_terminal(history), f"{commit(11)[:7]}..{commit(12)[:7]}"
    assert said.startswith("The whole suite") and where in said and "1 step in the whole" in said
    assert commit(12) in render_json(history)
    (tmp_path / "index.html").write_text(render_dashboard(history, ""), encoding="utf-8")
    page = visit((tmp_path / "index.html").as_uri() + anchor("overall"))
    expect(chart_in(page).locator(".step")).to_contain_text("slower")
    assert where in page.inner_text("#suite") and page.inner_text("#count") == "30 of 30"


def test_the_net_change_counts_from_the_start_that_the_reader_picks(visit, tmp_path):  # noqa: F811
    ratios = ({"test_a": 1.2 if n in (5, 30) else 1, "test_b": 1} for n in range(40))
    history = history_of([paired(n - 1, n, it) for n, it in enumerate(ratios)])
    made = render_dashboard(history, "", start_named(commit(35), history))
    (tmp_path / "index.html").write_text(made, encoding="utf-8")
    page = visit((tmp_path / "index.html").as_uri())
    sizes = page.locator(".net b")
    assert sizes.all_inner_texts() == ["0.0%"] * 3
    assert page.locator(".net", has_text="within the noise").count() == 3
    page.get_by_label("Net change since").select_option("the first run")
    page.reload()
    assert sizes.all_inner_texts() == ["20% slower", "44% slower", "0.0%"]
    page.get_by_label("Net change since").select_option("2025-01-10")
    page.fill("#search", "test_a")
    assert page.inner_text(".net:visible").startswith(
        "20% slower net, from 2025-01-10 to 2025-02-09"
    )


def test_only_a_web_address_becomes_a_link():
    history = history_of([paired(0, 1, {"test_a": 1.3}, repository="javascript:alert(1)//a/b")])
    assert "javascript:alert" not in render_dashboard(history, "History")


def test_an_empty_store_gives_a_page():
    assert "No benchmark has stepped" in render_dashboard(history_of([]), "History")
