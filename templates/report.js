// The address is the only state: each control writes it, and `show` makes the page match it.
const body = document.querySelector("tbody");
const rows = [...body.rows];
const headings = [...document.querySelectorAll("th")].filter((it) => it.querySelector("button"));
const search = document.getElementById("search");
const verdict = document.getElementById("verdict");
const asked = () => new URLSearchParams(location.hash.slice(1));
const nameOf = (heading) => heading.textContent.toLowerCase();
let typing = false;
let sortedBy = null;

function ask(changes, replace = false) {
  const state = asked();
  state.delete("benchmark");
  state.delete("metric");
  for (const [key, value] of Object.entries(changes)) state.set(key, value);
  const hash = new URLSearchParams([...state].filter(([, value]) => value));
  history[replace ? "replaceState" : "pushState"](null, "", `#${hash}`);
  show();
}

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

function sort(order) {
  if (order === sortedBy) return;
  sortedBy = order;
  const heading = headings.find((it) => nameOf(it) === order?.replace(/^-/, ""));
  const ascending = !order?.startsWith("-");
  const sorted = [...rows];
  for (const other of headings) other.removeAttribute("aria-sort");
  if (heading) {
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const compare = "text" in heading.dataset ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    sorted.sort((...pair) => {
      const [a, b] = pair.map((row) => row.cells[heading.cellIndex].dataset.key);
      if (!a || !b) return !a - !b; // Rows without the figure go last either way.
      return ascending ? compare(a, b) : compare(b, a);
    });
  }
  body.replaceChildren();
  for (const row of sorted) body.append(row);
}

function show() {
  const state = asked();
  search.value = state.get("search") ?? "";
  verdict.value = state.get("verdict") ?? "";
  if (verdict.selectedIndex < 0) verdict.value = "";
  filter();
  sort(state.get("sort"));
  document.querySelector(".chosen")?.classList.remove("chosen");
  document.getElementById("missing").hidden = true;
}

// A benchmark's places are its part in each of its findings, and then its row.
const places = [...document.querySelectorAll("[data-id]")].map((element) => {
  const [id, name, metric] = ["id", "name", "metric"].map((key) => decodeURIComponent(element.dataset[key]));
  return { element, id, name, metric };
});

// By its id, else by its name, else as a test whose variants are meant.
function placesOf(wanted) {
  const tests = [
    ({ id }) => id === wanted,
    ({ id, name }) => name === wanted || id.endsWith(`::${wanted}`),
    ({ id, name }) => name.startsWith(`${wanted}[`) || id.startsWith(`${wanted}[`),
  ];
  return tests.map((test) => places.filter(test)).find((found) => found.length) ?? [];
}

function reveal(wanted, metric) {
  const found = placesOf(wanted);
  if (!found.length) {
    const missing = document.getElementById("missing");
    missing.querySelector("code").textContent = wanted;
    missing.hidden = false;
    return missing.scrollIntoView();
  }
  const listed = found.filter((it) => it.element.matches("tr"));
  if (listed.length > 1 && found.some((it) => it.id !== found[0].id)) {
    ask({ search: wanted }, true);
    return showTable();
  }
  const findings = found.filter((it) => it.element.closest(".finding"));
  const { element } = findings.find((it) => it.metric === metric) ?? found[0];
  const folds = [element.closest("details"), element.querySelector(":scope > .profile")];
  for (const fold of folds) if (fold) fold.open = true;
  element.classList.add("chosen");
  element.scrollIntoView({ block: element.closest(".finding") ? "start" : "center" });
  element.focus({ preventScroll: true });
}

function showTable() {
  document.getElementById("all").scrollIntoView();
}

function arrive() {
  typing = false;
  show();
  const state = asked();
  if (state.has("benchmark")) reveal(state.get("benchmark"), state.get("metric") ?? "");
  else if (location.hash.length > 1) showTable();
}

for (const heading of headings) {
  heading.querySelector("button").addEventListener("click", () => {
    const before = heading.getAttribute("aria-sort");
    // Figures start with the largest, which is what a reader looks for.
    const ascending = before ? before === "descending" : "text" in heading.dataset;
    ask({ sort: (ascending ? "" : "-") + nameOf(heading) });
  });
}
search.addEventListener("input", () => {
  ask({ search: search.value }, typing); // Back undoes a whole search, not a letter.
  typing = true;
  showTable();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  event.preventDefault();
  search.focus({ preventScroll: true });
  search.select();
});
search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  body.querySelector("tr:not([hidden]) a")?.focus();
});
search.addEventListener("blur", () => (typing = false));
verdict.addEventListener("change", () => {
  typing = false;
  ask({ verdict: verdict.value });
  showTable();
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hash !== location.hash) history.pushState(null, "", link.hash);
  arrive();
});
addEventListener("popstate", arrive);
arrive();
