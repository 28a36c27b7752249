"use strict";
// The filters. The address is their only state: every control writes it, and `apply` reads it.

const data = JSON.parse(document.getElementById("data").textContent);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const cards = all(".benchmark").map((element, index) => ({ element, ...data.cards[index] }));
const isBenchmark = ({ element }) => !element.closest("#suite");
const tiles = all("#tiles button");
const search = document.getElementById("search");
const since = document.getElementById("since");
const address = () => new URLSearchParams(location.hash.slice(1));
const SHOWN = 5;
// Fewer characters than this would match some commit by chance.
const SHORTEST_COMMIT = 4;

function holds({ text, commits }, words) {
  const isCommit = (word) => word.length >= SHORTEST_COMMIT && commits.some((it) => it.startsWith(word));
  return words.every((word) => text.includes(word) || isCommit(word));
}

const folds = all(".folded").map((list) => {
  const fold = { items: [...list.children], open: false, button: document.createElement("button") };
  fold.button.addEventListener("click", () => {
    fold.open = true;
    filter();
  });
  if (fold.items.length > SHOWN) list.append(fold.button);
  return fold;
});

function filter() {
  const query = address().get("q") ?? "";
  const chosen = tiles.find((tile) => tile.dataset.show === address().get("show")) ?? tiles[0];
  const kind = chosen.dataset.show;
  if (search.value !== query) search.value = query;
  const words = query.toLowerCase().split(/\s+|\.\.+/);
  const found = cards.filter(({ terms }) => holds(terms, words));
  const under = ({ dataset: { show } }) => found.filter((card) => !show || card.kinds.includes(show));
  for (const tile of tiles) {
    const count = under(tile).filter(isBenchmark).length;
    tile.firstChild.textContent = count.toLocaleString("en");
    tile.setAttribute("aria-pressed", tile === chosen);
    tile.hidden = tile.dataset.show === "unjudged" && !count && tile !== chosen;
  }
  const shown = new Set(under(chosen));
  for (const card of cards) card.element.hidden = !shown.has(card);
  document.getElementById("count").textContent = `${[...shown].filter(isBenchmark).length} of ${cards.filter(isBenchmark).length}`;
  document.getElementById("meaning").textContent = query && !found.length
    ? "Nothing matches. A commit finds only the benchmarks that moved there." : chosen.title;

  const matches = (item) => {
    if (!item.matches("li")) return all("li", item).some(matches);
    const { card, terms, kind: own } = item.dataset;
    return !card || (shown.has(cards[card]) && (!kind || kind === own) && holds(JSON.parse(terms), words));
  };
  for (const { items, open, button } of folds) {
    let count = 0;
    for (const item of items) item.hidden = !matches(item) || (++count > SHOWN && !open);
    button.hidden = open || count <= SHOWN;
    button.textContent = `Show ${count - SHOWN} more`;
  }
  for (const part of all("#lately, #creep")) part.hidden = Boolean(query || kind) && !matches(part);
}

function showNetChanges() {
  since.value = address().get("since");
  if (since.selectedIndex < 0) since.selectedIndex = 0;
  for (const [index, { element }] of cards.entries()) {
    const line = element.querySelector(".net");
    const found = data.net[since.selectedIndex]?.[index];
    line.hidden = !found;
    if (!found) continue;
    const [size, rest] = line.children;
    [size.className, size.textContent, rest.textContent] = found;
  }
}

function apply() {
  filter();
  showNetChanges();
  const [id, device, metric] = ["benchmark", "device", "metric"].map((name) => address().get(name));
  const candidates = cards.filter((card) => id && (!device || card.device === device));
  const linked = candidates.find(({ ids }) => ids.includes(id)) ??
    candidates.find(({ ids }) => ids.some((it) => it.endsWith(`::${id}`)));
  for (const card of cards) card.element.classList.toggle("linked", card === linked);
  const lost = document.getElementById("lost");
  lost.hidden = !id || Boolean(linked);
  lost.textContent = `This history has no benchmark ${id}${device ? ` on the device ${device}` : ""}.`;
  document.querySelector(".chart.chosen")?.classList.remove("chosen");
  if (!linked) return;
  const chart = metric && all(".chart", linked.element).find((it) => decodeURIComponent(it.dataset.metric) === metric);
  // The header wraps, so the room that it covers has to be measured.
  const header = document.querySelector("header");
  const covered = getComputedStyle(header).position === "sticky" ? header.offsetHeight : 0;
  document.documentElement.style.scrollPaddingTop = `${covered + 8}px`;
  linked.element.scrollIntoView();
  if (!chart) return;
  chart.classList.add("chosen");
  chart.scrollIntoView({ block: "nearest" });
}

function go(hash, how = "pushState") {
  if (hash !== (location.hash || "#")) history[how](null, "", hash);
  window.scrollTo(0, 0);
  apply();
}

function filtered(changes) {
  const wanted = { q: search.value, show: address().get("show"), since: address().get("since"), ...changes };
  return `#${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value))}`;
}

// One spell of typing is one entry for Back.
let typed = { at: -Infinity };
search.addEventListener("input", ({ timeStamp }) => {
  const before = address().get("q") ?? "";
  const goesOn = timeStamp - typed.at < 1500 && typed.hash === location.hash && before &&
    search.value && (search.value.startsWith(before) || before.startsWith(search.value));
  go(filtered(), goesOn ? "replaceState" : "pushState");
  typed = { at: timeStamp, hash: location.hash };
});
for (const tile of tiles) {
  tile.addEventListener("click", () => {
    go(filtered({ show: tile.getAttribute("aria-pressed") === "true" ? "" : tile.dataset.show }));
  });
}
since.addEventListener("change", () => go(filtered({ since: since.value })));
// A link that is followed twice changes no address, but must scroll again.
document.addEventListener("click", ({ target }) => {
  if (target.closest("a")?.href === location.href) setTimeout(apply);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === search) return;
  event.preventDefault();
  search.focus();
  search.select();
});
window.addEventListener("hashchange", apply);
apply();
