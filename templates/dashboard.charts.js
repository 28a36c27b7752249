"use strict";
// The charts, as SVG. A machine's runs are one path, so that a thousand of them cost one element.

const FULL = new Intl.NumberFormat("en", { maximumSignificantDigits: 12 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
// In pixels: the room around the runs, that of a label on each axis, and the shortest drag.
const MARGIN = { top: 18, right: 32, bottom: 36, left: 48 };
const LABEL = { width: 95, height: 24 };
const DRAG = 8;
const tone = (worse) => (worse ? "worsened" : "improved");
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A span of at least a fifth of the values keeps noise from looking like movement.
function valueRange(values) {
  if (!values.length) return [0, 1];
  const least = values.reduce((a, b) => Math.min(a, b));
  const most = values.reduce((a, b) => Math.max(a, b));
  const fifth = Math.max(Math.abs(least), Math.abs(most)) / 5 || 2;
  const spare = Math.max(0.12 * (most - least), (fifth - (most - least)) / 2);
  return [least < 0 ? least - spare : Math.max(0, least - spare), most + spare];
}

// Up to `count` multiples of 1, 2 or 5 times a power of ten.
function roundValues(least, most, count) {
  const rough = (most - least) / count;
  const step = [1, 2, 5, 10].map((it) => it * 10 ** Math.floor(Math.log10(rough))).find((it) => it >= rough);
  const first = Math.ceil(least / step);
  return Array.from({ length: Math.floor(most / step) - first + 1 }, (_, index) => (first + index) * step);
}

class Chart {
  kept = null;
  zoomed = null;
  ring = shape("circle", { class: "ring", r: 7 });
  selection = shape("rect", { class: "selection" });

  constructor(figure, chart) {
    Object.assign(this, chart);
    this.holder = figure.querySelector(".plot");
    this.reading = figure.querySelector(".reading");
    this.timeline = data.timelines[chart.device];
    const { positions, machines } = this.timeline;
    let run = 0;
    this.points = chart.gaps.map((gap, index) => {
      run += gap;
      return { run, at: positions[run], machine: machines[run], value: chart.values[index] };
    });
    this.machines = new Set(this.points.map(({ machine }) => machine));
    for (const button of all("[data-machine]", figure)) {
      button.addEventListener("click", () => {
        const machine = Number(button.dataset.machine);
        if (!this.machines.delete(machine)) this.machines.add(machine);
        button.setAttribute("aria-pressed", this.machines.has(machine));
        this.draw();
      });
    }
    this.listen();
  }

  fit() {
    if (this.holder.clientWidth && this.holder.clientWidth !== this.width) this.draw();
  }

  // Sets the scales: `x` and `y` give pixels from a commit's position and from a value.
  scale() {
    this.width = this.holder.clientWidth;
    const { left, top } = MARGIN;
    const area = { left, top, right: this.width - MARGIN.right, bottom: this.holder.clientHeight - MARGIN.bottom };
    const [first, last] = this.zoomed ?? [this.points[0].at, this.points.at(-1).at];
    const inset = Math.max(0.5, (last - first) / 80);
    this.shown = this.points.filter(({ at, machine }) => first <= at && at <= last && this.machines.has(machine));
    const values = this.shown.map(({ value }) => value);
    const [least, most] = valueRange(this.base === null ? values : [...values, this.base]);
    this.x = (at) => left + ((at - first + inset) / (last - first + 2 * inset)) * (area.right - left);
    this.y = (value) => area.bottom - ((value - least) / (most - least)) * (area.bottom - top);
    Object.assign(this, { area, first, last, least, most });
  }

  draw() {
    this.scale();
    const { left, right, top, bottom } = this.area;
    const area = shape("rect", { class: "area", x: left, y: top, width: Math.max(0, right - left), height: bottom - top });
    const parts = [area, ...this.valueAxis(), ...this.commitAxis(), ...this.marks(), ...this.runs(), this.ring];
    this.svg ??= this.holder.appendChild(shape("svg", {}));
    this.svg.replaceChildren(...parts);
    this.read(this.kept);
  }

  *valueAxis() {
    const { left, right, top, bottom } = this.area;
    for (const value of roundValues(this.least, this.most, Math.max(3, (bottom - top) / LABEL.height))) {
      const y = this.y(value);
      yield shape("line", { class: "grid", x1: left, x2: right, y1: y, y2: y });
      yield shape("text", { class: "value", x: left - 6, y: y + 4 }, COMPACT.format(value || 0));
    }
  }

  // As many commits as have room for their dates, from the newest back.
  *commitAxis() {
    const { positions, dates, labels } = this.timeline;
    const { bottom } = this.area;
    const every = Math.max(1, Math.ceil(LABEL.width / Math.abs(this.x(1) - this.x(0))));
    for (let at = this.last; at >= this.first; at -= every) {
      const run = positions.indexOf(at);
      const x = this.x(at);
      yield shape("line", { class: "grid", x1: x, x2: x, y1: bottom, y2: bottom + 4 });
      yield shape("text", { class: "date", x, y: bottom + 16 }, dates[run]);
      yield shape("text", { x, y: bottom + 30 }, labels[run].replace(/ with .*/, "").slice(0, 12));
    }
  }

  *marks() {
    const { left, right, top, bottom } = this.area;
    const { positions } = this.timeline;
    if (this.creep) {
      const [start, end, worse] = this.creep;
      const [from, to] = [positions[start] - 0.5, positions[end] + 0.5].map((at) => clamp(this.x(at), left, right));
      const band = shape("rect", { x: from, y: top, width: to - from, height: bottom - top });
      if (from < to) yield shape("g", { class: `band ${tone(worse)}` }, band, shape("text", { x: from + 4, y: top + 12 }, "creep"));
    }
    // Of labels that would overlap, the later stays; the list below the chart has them all.
    let taken = Infinity;
    for (const [run, worse, text] of [...this.steps].sort(([a], [b]) => b - a)) {
      if (positions[run] < this.first || this.last < positions[run]) continue;
      const x = this.x(positions[run] - 0.5);
      const fits = taken - x >= LABEL.width;
      if (fits) taken = x;
      const line = shape("line", { x1: x, x2: x, y1: top, y2: bottom });
      yield shape("g", { class: `step ${tone(worse)}` }, line, shape("text", { x, y: top - 5 }, fits ? text : ""));
    }
    if (this.base !== null) yield shape("line", { class: "level", x1: left, x2: right, y1: this.y(this.base), y2: this.y(this.base) });
  }

  *runs() {
    const crowded = this.shown.length > this.width / 4;
    const radius = crowded ? 1.5 : 3;
    const circle = `m-${radius} 0a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 -${2 * radius} 0`;
    for (const machine of this.machines) {
      const spots = this.shown.filter((it) => it.machine === machine).map(({ at, value }) => `${this.x(at).toFixed(1)} ${this.y(value).toFixed(1)}`);
      if (!spots.length) continue;
      const style = `color: var(--m${machine % 7})`;
      // Lines join only what can be compared: the unpaired runs of one machine.
      if (!crowded && this.base === null) yield shape("path", { class: "joined", style, d: `M${spots.join("L")}` });
      yield shape("path", { class: machine % 2 ? "point hollow" : "point", style, d: spots.map((it) => `M${it}${circle}`).join("") });
    }
  }

  read(point) {
    const visible = this.shown.includes(point);
    this.ring.style.display = visible ? "" : "none";
    if (!visible) return this.reading.replaceChildren();
    const { commits, labels, dates, machineNames } = this.timeline;
    this.ring.setAttribute("cx", this.x(point.at));
    this.ring.setAttribute("cy", this.y(point.value));
    const value = document.createElement("b");
    value.textContent = FULL.format(point.value) + (this.unit === "%" ? "%" : ` ${this.unit}`);
    const commit = document.createElement("a");
    commit.textContent = labels[point.run];
    if (data.commits && commits[point.run]) commit.href = data.commits + commits[point.run];
    const rest = [dates[point.run], machineNames[point.machine]].filter(Boolean);
    this.reading.replaceChildren(value, " · ", commit, ` · ${rest.join(" · ")}`);
  }

  pointer({ clientX, clientY }) {
    const { left, top } = this.holder.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  // Height counts for half, since one points at a commit more than at a value.
  nearest(event) {
    const { x, y } = this.pointer(event);
    const distances = this.shown.map(({ at, value }) => Math.hypot(this.x(at) - x, (this.y(value) - y) / 2));
    return this.shown[distances.indexOf(distances.reduce((a, b) => Math.min(a, b), Infinity))];
  }

  // The left and the right of a drag that began at `from`, or nothing while it is only a click.
  dragged(from, event) {
    const { x } = this.pointer(event);
    if (from === null || Math.abs(x - from) < DRAG) return null;
    return [Math.min(from, x), Math.max(from, x)].map((it) => clamp(it, this.area.left, this.area.right));
  }

  select([left, right]) {
    const { top, bottom } = this.area;
    for (const [name, value] of Object.entries({ x: left, y: top, width: right - left, height: bottom - top })) {
      this.selection.setAttribute(name, value);
    }
    this.svg.append(this.selection);
  }

  zoom([left, right]) {
    const inside = this.shown.filter(({ at }) => left <= this.x(at) && this.x(at) <= right);
    if (inside.length) this.zoomed = [inside[0].at, inside.at(-1).at];
    this.draw();
  }

  // Nothing listens to a finger, so the browser scrolls on a swipe and sends a click for a tap.
  listen() {
    const on = (name, handle) => this.holder.addEventListener(name, handle);
    let pressedAt = null;
    on("pointerdown", (event) => {
      pressedAt = event.pointerType === "mouse" && event.button === 0 ? this.pointer(event).x : null;
      if (pressedAt !== null) this.holder.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      if (event.pointerType !== "mouse") return;
      const range = event.buttons && this.dragged(pressedAt, event);
      if (range) this.select(range);
      else this.read(this.nearest(event));
    });
    on("pointerleave", () => this.read(this.kept));
    on("click", (event) => {
      const range = this.dragged(pressedAt, event);
      this.selection.remove();
      if (range) return this.zoom(range);
      const point = this.nearest(event);
      this.kept = point === this.kept ? null : point;
      this.read(this.kept);
    });
    const reset = () => {
      this.zoomed = this.kept = null;
      this.draw();
    };
    on("dblclick", reset);
    on("keydown", (event) => {
      if (event.key === "Escape") return reset();
      const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!by || event.altKey) return;
      event.preventDefault();
      const index = this.shown.includes(this.kept) ? this.shown.indexOf(this.kept) + by : -1;
      this.kept = this.shown.at(index % this.shown.length);
      this.read(this.kept);
    });
  }
}

// A chart is drawn when it first comes near the view, and keeps its zoom from then on.
const figures = all(".chart");
const charts = new Map();
const near = new Set();
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    near[isIntersecting ? "add" : "delete"](target);
    if (!isIntersecting) continue;
    if (!charts.has(target)) charts.set(target, new Chart(target, data.charts[figures.indexOf(target)]));
    charts.get(target).fit();
  }
}, { rootMargin: "400px" });
for (const figure of figures) watcher.observe(figure);
new ResizeObserver(() => near.forEach((figure) => charts.get(figure).fit())).observe(document.body);
