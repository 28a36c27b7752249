// The flame graphs: a box for each frame, as wide as its share of the frame that is zoomed to.
const FLAMES = JSON.parse(document.getElementById("flames").textContent);
// A frame with less of the width than this is left in its caller, until a zoom widens it.
const THINNEST = 0.002;
// In fewer pixels than this, a name is only a broken letter.
const NARROWEST_NAME = 28;

function element(tag, text, fields = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, fields);
}

class FlameGraph {
  boxes = new Map();

  constructor(figure) {
    this.figure = figure;
    this.graph = FLAMES[figure.dataset.flame];
    this.chart = figure.querySelector(".frames");
    this.find = figure.querySelector("input");
    this.widths = figure.querySelector("select");
    this.reset = figure.querySelector("[data-reset]");
    const callers = [];
    this.frames = this.graph.frames.map((it) => {
      const frame = { ...it, ...this.graph.routines[it.routine], caller: callers[it.depth - 1], callees: [] };
      frame.caller?.callees.push(frame);
      callers[it.depth] = frame;
      return frame;
    });
    this.whole = this.focus = this.current = this.frames[0];
    // Only the slower side holds the code that the other one lacks.
    this.widths.value = this.whole.seconds[1] >= this.whole.seconds[0] ? "1" : "0";
    this.makeRoom(this.layout());
    this.read(this.whole);
    this.listen();
  }

  time(frame) {
    return frame.seconds[this.widths.value];
  }

  matches(frame) {
    const words = this.find.value.trim().toLowerCase();
    return Boolean(words) && frame !== this.whole && `${frame.name} ${frame.place}`.toLowerCase().includes(words);
  }

  timeFound(frame) {
    return this.matches(frame) ? this.time(frame) : frame.callees.reduce((sum, it) => sum + this.timeFound(it), 0);
  }

  // Each frame in view, with its left edge and its width as shares. The callers stay in view.
  layout() {
    const shown = [];
    for (let frame = this.focus.caller; frame; frame = frame.caller) shown.unshift({ frame, left: 0, width: 1 });
    const add = (frame, left, width) => {
      shown.push({ frame, left, width });
      for (const callee of frame.callees) {
        const part = (width * this.time(callee)) / this.time(frame);
        if (!(part >= THINNEST)) continue;
        add(callee, left, part);
        left += part;
      }
    };
    add(this.focus, 0, 1);
    return shown;
  }

  // It never shrinks, so that a zoom moves nothing else on the page.
  makeRoom(shown) {
    this.levels = Math.max(this.levels ?? 0, ...shown.map(({ frame }) => frame.depth + 1));
    this.chart.style.setProperty("--levels", this.levels);
  }

  box({ frame, left, width }, pixels) {
    const caption = (frame.touched ? "✎ " : "") + frame.name;
    const box = element("div", width * pixels < NARROWEST_NAME ? "" : caption, { className: "frame", frame });
    const marks = { slower: frame.tone > 0, faster: frame.tone < 0, native: frame.native, touched: frame.touched, found: this.matches(frame) };
    box.classList.add(...Object.keys(marks).filter((name) => marks[name]));
    box.style.cssText = `left:${100 * left}%;width:${100 * width}%;--depth:${frame.depth};--strength:${15 + 85 * Math.abs(frame.tone)}%`;
    return box;
  }

  draw() {
    while (this.focus.caller && !this.time(this.focus)) this.focus = this.focus.caller;
    const shown = this.layout();
    this.makeRoom(shown);
    const pixels = this.chart.clientWidth;
    this.boxes = new Map(shown.map((it) => [it.frame, this.box(it, pixels)]));
    this.chart.replaceChildren(...this.boxes.values());
    this.reset.disabled = this.focus === this.whole;
    this.read(this.boxes.has(this.current) ? this.current : this.focus);
    this.figure.querySelector("output").textContent = this.found();
  }

  found() {
    if (!this.find.value.trim()) return "";
    if (!this.frames.some((it) => this.matches(it))) return "No function matches";
    return `${Math.round((100 * this.timeFound(this.whole)) / (this.time(this.whole) || 1))}% of the time`;
  }

  read(frame) {
    this.boxes.get(this.current)?.classList.remove("current");
    this.boxes.get(frame)?.classList.add("current");
    this.current = frame;
    const link = frame.url ? element("a", "", { href: frame.url }) : element("span", "", { className: "quiet" });
    link.append(element("code", frame.place));
    const tags = [frame.native && "native", frame.touched && "changed"].filter(Boolean);
    const marks = tags.flatMap((it) => [element("span", it, { className: "tag" }), " "]);
    const parts = [element("b", frame.name), ` ${frame.words}`, element("br", ""), ...marks, link];
    this.figure.querySelector(".reading").replaceChildren(...parts);
  }

  zoom(frame) {
    this.focus = this.current = frame;
    this.draw();
  }

  press(event) {
    const { current } = this;
    const shown = [...this.boxes.keys()];
    const level = shown.filter((it) => it.depth === current.depth);
    const go = (frame) => frame && this.read(frame);
    const act = {
      ArrowUp: () => go(current.caller),
      ArrowDown: () => go(shown.find((it) => it.caller === current)),
      ArrowLeft: () => go(level[level.indexOf(current) - 1]),
      ArrowRight: () => go(level[level.indexOf(current) + 1]),
      Enter: () => this.zoom(current),
      Escape: () => this.zoom(this.whole),
    }[event.key];
    if (!act || event.altKey) return;
    event.preventDefault();
    act();
    this.boxes.get(this.current)?.scrollIntoView({ block: "nearest" });
  }

  save() {
    const href = URL.createObjectURL(new Blob([this.graph.speedscope], { type: "application/json" }));
    const name = decodeURIComponent(this.figure.dataset.flame).split("::").pop().replace(/[^\w.-]+/g, "_").slice(0, 80);
    element("a", "", { href, download: `${name}.speedscope.json` }).click();
  }

  listen() {
    const { chart } = this;
    chart.addEventListener("pointermove", ({ target: { frame } }) => frame && frame !== this.current && this.read(frame));
    chart.addEventListener("pointerleave", () => this.read(this.focus));
    // A double click is told by its count, since its first click has replaced the box.
    chart.addEventListener("click", ({ target, detail }) => this.zoom(detail > 1 ? this.whole : target.frame ?? this.focus));
    chart.addEventListener("keydown", (event) => this.press(event));
    this.reset.addEventListener("click", () => this.zoom(this.whole));
    this.find.addEventListener("input", () => this.draw());
    this.widths.addEventListener("change", () => this.draw());
    this.figure.querySelector("[data-save]").addEventListener("click", () => this.save());
  }
}

// Every graph has its height from the start, and gets its boxes whenever it comes near the view.
const graphs = new Map([...document.querySelectorAll(".flame")].map((it) => [it, new FlameGraph(it)]));
const approach = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) graphs.get(target).draw();
  }
}, { rootMargin: "400px" });
for (const figure of graphs.keys()) approach.observe(figure);

