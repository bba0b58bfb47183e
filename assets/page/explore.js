// The Explore tab's view: reads the feed's lines as they arrive, and shows the run that they describe.

import { button, h, show } from "../views/dom.js";
import { findings } from "../views/findings.js";
import { LiveRun } from "../views/live.js";
import { promptCard } from "../views/prompt.js";
import { RunView } from "../views/run.js";
import { policiesCard, sweepCard } from "../views/sweeps.js";
import { Pin } from "./pin.js";

const runInAddress = () => new URLSearchParams(location.search).get("run");

export function mount(root, { trigger, server, options }) {
  const explore = new Explore(root, trigger, server, options);
  document.addEventListener("click", ({ target }) => {
    const controlsAreBelow = document.getElementById("controls").offsetTop > document.getElementById("view").offsetTop;
    if (target.id === "run" && controlsAreBelow) root.scrollIntoView();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) document.getElementById("run").click();
  });
  addEventListener("popstate", () => explore.open(runInAddress() ?? explore.firstExample));
  return (feed) => explore.read(feed ?? "");
}

class Explore {
  constructor(root, trigger, server, { plotly, examples }) {
    Object.assign(this, { trigger, server, plotly, opening: "", offset: 0, live: null, finished: null, state: [] });
    [this.firstExample] = Object.keys(examples);
    this.status = h("span", { class: "dp-status", role: "status" });
    [this.error, this.table, this.body] = [h("div"), h("div"), h("div")];
    this.pin = new Pin(
      (question) => this.ask(question),
      (id) => this.open(id),
    );
    const buttons = Object.entries(examples).map(([id, title]) => button(title, () => this.open(id)));
    const top = h(
      "div",
      { class: "dp-bar dp-top" },
      h("div", { class: "dp-examples" }, h("span", { class: "dp-aside" }, "Examples"), buttons),
      this.status,
      this.pin.button,
    );
    root.classList.add("dp-stack");
    show(root, top, this.error, this.table, this.pin.element, this.body);
  }

  open(id) {
    this.trigger("select", { id });
  }

  async ask(question) {
    const { answer, error } = JSON.parse(await this.server.ask(JSON.stringify(question)));
    if (error) throw new Error(error);
    return answer;
  }

  read(feed) {
    const isFirst = !this.opening;
    if (isFirst || !feed.startsWith(this.opening)) {
      this.opening = feed.slice(0, feed.indexOf("\n") + 1);
      this.offset = 0;
    }
    const lines = feed.slice(this.offset).split("\n").filter(Boolean);
    this.offset = feed.length;
    // The page is served with the first example in it, which must not flash up in place of a linked run.
    if (isFirst && runInAddress() && lines.includes(`["recorded","${this.firstExample}"]`)) return;
    const hasTrace = lines.some((line) => line.startsWith('["trace"'));
    for (const line of lines) {
      if (hasTrace && /^\["(started|step)"/.test(line)) continue;
      const [kind, data] = JSON.parse(line);
      this[`on_${kind}`](data);
    }
    if (this.live) show(this.liveResults, this.live.card());
  }

  on_begin() {
    show(this.error);
    document.body.dataset.state = "running";
  }

  on_progress({ message, done, total }) {
    show(this.status, message, h("progress", { "aria-label": message, ...(total ? { value: done, max: total } : {}) }));
  }

  on_started(trace) {
    this.live = new LiveRun(trace);
    this.liveResults = h("div");
    this.on_progress({ message: "Generating" });
    const main = h("div", { class: "dp-main" }, findings(trace), promptCard(trace, 1), this.liveResults);
    show(this.body, h("div", { class: "dp-run" }, main));
  }

  on_step(step) {
    this.live.add(step);
    const total = this.live.trace.rows[step.row].max_new_tokens;
    this.on_progress({ message: "Generating", done: step.nodes[0]?.step, total });
  }

  on_trace(trace) {
    const onRemedy = (patch) => this.trigger("apply", { patch, parent: trace.id });
    const ask = (question) => this.ask({ ...question, run: trace.id });
    this.finished = new RunView(trace, { plotly: this.plotly, onRemedy, ask }).element;
    this.finished.dataset.run = trace.id;
    this.live = null;
    this.state = [
      trace.parent && button("↰ Parent", () => this.open(trace.parent), { title: "Open what this branched from" }),
    ];
    this.pin.showing(null);
    show(this.body, this.finished);
  }

  on_saved(id, label = "saved") {
    const address = new URL(location);
    address.searchParams.set("run", id);
    if (id !== (runInAddress() ?? this.firstExample)) history.pushState(null, "", address);
    this.state.push(h("a", { href: address, title: "This link reopens it" }, label));
    this.pin.showing(id);
  }

  on_recorded(id) {
    this.on_saved(id, "recorded example");
  }

  on_policies(comparison) {
    this.showTable(policiesCard, comparison);
  }

  on_sweep(sweep) {
    this.showTable(sweepCard, sweep);
  }

  showTable(cardOf, data) {
    const actions = { onOpen: (id) => this.open(id), onClose: () => show(this.table), plotly: this.plotly };
    show(this.table, cardOf(data, actions)).scrollIntoView({ block: "nearest" });
  }

  on_error(message) {
    const alert = h("div", { class: "dp-card dp-finding dp-serious dp-error", role: "alert" }, message);
    show(this.error, alert).scrollIntoView({ block: "nearest" });
  }

  on_end() {
    if (!this.finished?.isConnected) show(this.body, this.finished);
    this.live = null;
    show(this.status, this.state);
    document.body.dataset.state = "idle";
  }
}
