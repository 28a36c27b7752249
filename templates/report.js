"use strict";
const body = document.querySelector("tbody");
const rows = [...body.rows];
const headings = [...document.querySelectorAll("th")];
const search = document.getElementById("search");
const verdict = document.getElementById("verdict");

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const name = row.dataset.search.toLowerCase();
    const judged = !verdict.value || row.dataset.verdicts.split(" ").includes(verdict.value);
    row.hidden = !(judged && words.every((word) => name.includes(word)));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${rows.length}`;
}

function sortBy(heading) {
  const isText = "text" in heading.dataset;
  const before = heading.getAttribute("aria-sort");
  // Figures start with the largest, which is what a reader looks for.
  const ascending = before ? before === "descending" : isText;
  for (const other of headings) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  const keyed = rows.map((row) => [row.cells[heading.cellIndex].dataset.key, row]);
  keyed.sort(([a], [b]) => {
    if (!a || !b) return !a - !b; // Rows without the figure go last either way.
    return ascending ? compare(a, b) : compare(b, a);
  });
  body.replaceChildren();
  for (const [, row] of keyed) body.append(row);
}

for (const heading of headings) {
  heading.querySelector("button")?.addEventListener("click", () => sortBy(heading));
}
search.addEventListener("input", filter);
verdict.addEventListener("input", filter);
filter();
