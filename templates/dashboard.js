"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const cards = [...document.querySelectorAll(".benchmark")];
const search = document.getElementById("search");
const SHOWN = 5;
const SYMBOLS = ["circle", "diamond", "square", "triangle-up", "cross"];
const UNITS = [[1, "s"], [1e-3, "ms"], [1e-6, "μs"], [1e-9, "ns"]];

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
// Plotly reads a subset of HTML in every label.
const asText = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

function pointsOf(chart) {
  const track = data.tracks[cards.indexOf(chart.parentElement)];
  const { gaps, origin, offsets } = track[chart.dataset.kind];
  let run = 0;
  const runs = gaps.map((gap) => (run += gap));
  const values = offsets.map((offset) => Math.exp(origin + offset / 1e4));
  if (chart.dataset.kind === "paired") {
    const percents = values.map((value) => value * 100);
    return { track, runs, values: percents, unit: "%", title: "time, first base = 100%" };
  }
  const [size, unit] = UNITS.find(([least]) => values[0] >= least) || UNITS.at(-1);
  return { track, runs, values: values.map((v) => v / size), unit: ` ${unit}`, title: "time per call" };
}

function tracesOf(points, timeline, paired) {
  const palette = colour("machines").split(/\s+/);
  const traces = new Map();
  points.runs.forEach((run, index) => {
    const machine = timeline.machines[run];
    const name = asText(timeline.machineNames[machine]);
    if (!traces.has(machine)) {
      const color = palette[machine % palette.length];
      const size = points.runs.length > 200 ? 4 : 7;
      traces.set(machine, {
        // Lines join only what can be compared: the runs of one machine.
        type: "scatter", mode: paired || size < 7 ? "markers" : "lines+markers", hoverinfo: "text",
        name: asText(timeline.legend[machine]), x: [], y: [], text: [], customdata: [],
        marker: { color, size, symbol: SYMBOLS[machine % SYMBOLS.length] },
        line: { color, width: 1 },
      });
    }
    const trace = traces.get(machine);
    const value = points.values[index];
    trace.x.push(timeline.positions[run]);
    trace.y.push(value);
    trace.customdata.push(timeline.commits[run]);
    trace.text.push(
      `<b>${Number(value.toPrecision(4))}${points.unit}</b><br>` +
      `${asText(timeline.labels[run])} ${timeline.dates[run]}<br>${name}`,
    );
  });
  return [...traces.values()];
}

function layoutOf(points, timeline, width) {
  const own = new Set(points.runs);
  const steps = points.track.steps.filter(([run]) => own.has(run)).map(([run, ratio, text]) => (
    { x: timeline.positions[run] - 0.5, text, color: colour(ratio > 1 ? "slower" : "faster") }
  ));
  const count = width < 450 ? 3 : 5;
  const ticks = [...new Set(Array.from({ length: count }, (_, index) => (
    points.runs[Math.round((index * (points.runs.length - 1)) / (count - 1))]
  )))];
  const low = points.values.reduce((a, b) => Math.min(a, b));
  const high = points.values.reduce((a, b) => Math.max(a, b));
  // A span of at least a fifth keeps noise from looking like movement.
  const margin = Math.max(0.08 * (high - low), (0.2 * high - (high - low)) / 2);
  const span = timeline.positions[points.runs.at(-1)] - timeline.positions[points.runs[0]];
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true };
  return {
    margin: { l: 50, r: 36, t: 22, b: 30 },
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: colour("quiet"), family: "system-ui, sans-serif", size: 11 },
    showlegend: true, legend: { orientation: "h", x: 0, y: -0.14, yanchor: "top", font: { size: 10 } },
    hovermode: "closest",
    xaxis: {
      ...axis, showgrid: false, tickangle: 0,
      tickvals: ticks.map((run) => timeline.positions[run]),
      ticktext: ticks.map((run) => timeline.dates[run] || asText(timeline.labels[run])),
    },
    yaxis: {
      ...axis, ticksuffix: points.unit, title: { text: points.title, standoff: 6, font: { size: 11 } },
      range: [Math.max(0, low - margin), high + margin],
    },
    shapes: steps.map(({ x, color }) => (
      { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color, width: 1.5, dash: "dot" } }
    )),
    // Of labels that would overlap, the later stays; the list below the chart has them all.
    annotations: steps
      .filter(({ x }) => !steps.some((other) => other.x > x && ((other.x - x) / span) * width < 90))
      .map(({ x, text, color }) => (
        { x, text, yref: "paper", y: 1, yanchor: "bottom", showarrow: false, font: { color } }
      )),
  };
}

async function draw(chart) {
  const points = pointsOf(chart);
  const timeline = data.timelines[points.track.device];
  const traces = tracesOf(points, timeline, chart.dataset.kind === "paired");
  const options = { displayModeBar: false, responsive: true, doubleClick: "reset", showTips: false };
  await Plotly.newPlot(chart, traces, layoutOf(points, timeline, chart.clientWidth), options);
  chart.on("plotly_click", ({ points: [point] }) => {
    if (data.commits && point.customdata) window.open(data.commits + point.customdata, "_blank", "noopener");
  });
}

// Only the charts in view exist, and one is drawn at a time, so typing and scrolling stay quick.
const inView = new Set();
const drawn = new Set();
let drawing = false;

async function drawWanted() {
  if (drawing) return;
  drawing = true;
  try {
    for (;;) {
      await new Promise((resume) => setTimeout(resume));
      for (const chart of drawn) {
        if (!inView.has(chart)) {
          Plotly.purge(chart);
          drawn.delete(chart);
        }
      }
      const next = [...inView].find((chart) => !drawn.has(chart));
      if (!next) return;
      drawn.add(next);
      await draw(next);
    }
  } finally {
    drawing = false;
  }
}

const watcher = new IntersectionObserver((entries) => {
  for (const entry of entries) inView[entry.isIntersecting ? "add" : "delete"](entry.target);
  drawWanted();
}, { rootMargin: "300px" });

const folds = [...document.querySelectorAll(".folded")].reverse().map((list) => {
  const fold = { items: [...list.children], open: false, button: document.createElement("button") };
  fold.button.addEventListener("click", () => {
    fold.open = true;
    filter();
  });
  if (fold.items.length > SHOWN) list.append(fold.button);
  return fold;
});

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const card of cards) {
    const text = card.dataset.search.toLowerCase();
    card.hidden = !words.every((word) => text.includes(word));
  }
  const matches = (item) => {
    if (item.matches(".event")) return [...item.querySelectorAll("li")].some(matches);
    return !item.dataset.track || !cards[item.dataset.track].hidden;
  };
  for (const { items, open, button } of folds) {
    let found = 0;
    for (const item of items) item.hidden = !matches(item) || (++found > SHOWN && !open);
    button.hidden = open || found <= SHOWN;
    button.textContent = `Show ${found - SHOWN} more`;
  }
  const creep = document.getElementById("creep");
  if (creep) creep.hidden = !matches(creep);
  const count = cards.filter((card) => !card.hidden).length;
  document.getElementById("count").textContent = `${count} of ${cards.length}`;
}

search.addEventListener("input", () => {
  filter();
  window.scrollTo(0, 0);
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  drawn.clear();
  drawWanted();
});
filter();
document.querySelectorAll(".chart").forEach((chart) => watcher.observe(chart));
