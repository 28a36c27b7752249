"""Draws a report's comment much as GitHub would, as a PNG.

    python harness/benchmarks/picture.py REPORT.json docs/images/comment.png [--open] [--dark]

The Markdown goes through GitHub's parser, cmark-gfm, and the math through its engine, MathJax.
It needs chromium and npm on PATH, and the font Noto Color Emoji. MathJax is installed once, in a
scratch folder.
"""

import argparse
import html
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cmarkgfm
from cmarkgfm.cmark import Options
from playwright.sync_api import sync_playwright

from benchduet.cli.output import load_reports
from benchduet.errors import BenchduetError
from benchduet.render.comment.markdown import render_markdown

MATHJAX = "mathjax-full@3.2.2"
LIGHT = "--page:#fff;--text:#1f2328;--quiet:#59636e;--line:#d1d9e0;--wash:#f6f8fa;--link:#0969da"
DARK = "--page:#0d1117;--text:#f0f6fc;--quiet:#9198a1;--line:#3d444d;--wash:#151b23;--link:#4493f8"
CSS = """
body { margin: 0; padding: 12px; background: var(--page); color: var(--text);
  font: 14px/1.5 "Segoe UI", "Noto Sans", "Liberation Sans", sans-serif, "Noto Color Emoji"; }
#comment { border: 1px solid var(--line); border-radius: 6px; overflow: hidden; }
header { padding: 8px 16px; border-bottom: 1px solid var(--line); background: var(--wash);
  color: var(--quiet); }
header b { color: var(--text); }
header span { padding: 0 6px; border: 1px solid var(--line); border-radius: 1em; font-size: 12px; }
main { padding: 16px 16px 0; overflow-wrap: break-word; }
main > *, details > :not(summary) { margin: 0 0 16px; }
details[open] summary { margin-bottom: 16px; }
h2 { padding-bottom: .3em; border-bottom: 1px solid var(--line); font-size: 1.5em; }
main > h3 { margin-top: 24px; font-size: 1.25em; line-height: 1.25; }
ul { padding-left: 2em; }
li + li { margin-top: .25em; }
a { color: var(--link); }
sub { font-size: 75%; line-height: 0; }
code { padding: .2em .4em; border-radius: 6px; background: #818b9826; font-size: 85%;
  font-family: Menlo, Consolas, "Liberation Mono", monospace; }
pre { padding: 16px; border-radius: 6px; background: var(--wash); overflow: auto; }
pre code { padding: 0; background: none; }
blockquote { padding: 8px 16px; border-left: .25em solid var(--link); }
blockquote > * { margin: 0; }
.alert { margin-bottom: 8px; color: var(--link); font-weight: 600; }
table { display: block; overflow: auto; border-collapse: collapse; }
th, td { padding: 6px 13px; border: 1px solid var(--line); }
tr:nth-child(2n) { background: var(--wash); }
"""


def mathjax(folder: Path) -> Path:
    script = folder / "node_modules/mathjax-full/es5/tex-svg-full.js"
    if not script.is_file():
        folder.mkdir(parents=True, exist_ok=True)
        quiet = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run([program("npm"), "install", "--prefix", folder, *quiet, MATHJAX], check=True)
    return script


def program(name: str) -> str:
    return shutil.which(name) or sys.exit(f"{name} is not on PATH. Install it first.")


def comment_page(markdown: str, *, dark: bool, unfolded: bool) -> str:
    body = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)
    body = re.sub(r"<p>\[!NOTE\]\n?", '<p class="alert">Note</p><p>', body)
    if unfolded:
        body = body.replace("<details>", "<details open>")
    return (
        f'<!doctype html><meta charset="utf-8"><style>:root{{{DARK if dark else LIGHT}}}{CSS}'
        '</style><div id="comment"><header><b>github-actions</b> <span>bot</span> commented'
        f"</header><main>{body}</main></div>"
    )


def draw(page_text: str, output: Path, script: Path, width: int) -> None:
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    settings = {
        "tex": {"inlineMath": [["$", "$"]], "packages": {"[+]": ["textmacros"]}},
        "options": {"enableMenu": False},
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": width, "height": 100}, device_scale_factor=2)
        page.set_content(page_text)
        page.evaluate("settings => { window.MathJax = settings }", settings)
        page.add_script_tag(path=script)
        page.evaluate("MathJax.startup.promise")
        for fault in page.locator("[data-mjx-error]").all():
            sys.exit(f"MathJax: {html.unescape(fault.get_attribute('data-mjx-error') or '')}")
        page.screenshot(path=output, full_page=True)
        browser.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--style", choices=("default", "classic"), default="default")
    parser.add_argument("--open", action="store_true", help="unfold the table")
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--width", type=int, default=900)
    scratch = Path(tempfile.gettempdir()) / "benchduet-mathjax"
    parser.add_argument("--mathjax", type=Path, default=scratch, help="where to install MathJax")
    args = parser.parse_args()
    try:
        report = load_reports([args.report])
    except BenchduetError as error:
        sys.exit(str(error))
    page = comment_page(
        render_markdown(report, style=args.style), dark=args.dark, unfolded=args.open
    )
    draw(page, args.output, mathjax(args.mathjax), args.width)


if __name__ == "__main__":
    main()
