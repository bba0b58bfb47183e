// The Explore tab's view: reads the feed's lines as they arrive, and shows the run that they describe.

import { button, card, h, note, show } from "../views/dom.js";
import { findings } from "../views/findings.js";
import { LiveRun } from "../views/live.js";
import { policiesCard } from "../views/policies.js";
import { promptCard } from "../views/prompt.js";
import { RunView } from "../views/run.js";

export function mount(root, { trigger, options }) {
  const explore = new Explore(root, trigger, options);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) document.getElementById("run").click();
  });
  addEventListener("popstate", () => {
    const id = new URLSearchParams(location.search).get("run");
    if (id) trigger("select", { id });
  });
  return (feed) => explore.read(feed ?? "");
}

class Explore {
  constructor(root, trigger, options) {
    Object.assign(this, { root, trigger, options, opening: "", offset: 0, live: null });
    this.status = h("span", { class: "dp-status", role: "status" });
    [this.error, this.comparison, this.body] = [h("div"), h("div"), h("div")];
    this.finished = welcome();
    const examples = options.examples.map(({ title, spec }) => button(title, () => trigger("apply", { patch: spec, whole: true })));
    root.classList.add("dp-stack");
    show(this.body, this.finished);
    show(root, h("div", { class: "dp-bar dp-top" }, h("span", { class: "dp-aside" }, "Try"), examples, this.status), this.error, this.comparison, this.body);
  }

  read(feed) {
    if (!this.opening || !feed.startsWith(this.opening)) {
      this.opening = feed.slice(0, feed.indexOf("\n") + 1);
      this.offset = 0;
    }
    const lines = feed.slice(this.offset).split("\n").filter(Boolean).map((line) => JSON.parse(line));
    this.offset = feed.length;
    const hasTrace = lines.some(([kind]) => kind === "trace");
    for (const [kind, data] of lines) {
      if (!(hasTrace && ["started", "step"].includes(kind))) this[`on_${kind}`](data);
    }
    if (this.live) show(this.liveResults, this.live.card());
  }

  on_begin() {
    show(this.error);
    this.setState("running");
  }

  on_progress({ message, done, total }) {
    show(this.status, message, h("progress", total ? { value: done, max: total } : {}));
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
    this.on_progress({ message: "Generating", done: step.nodes[0]?.step, total: this.live.trace.rows[step.row].max_new_tokens });
  }

  on_trace(trace) {
    for (const chart of this.finished.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(chart);
    const onRemedy = (patch) => this.trigger("apply", { patch, whole: false });
    this.finished = new RunView(trace, { plotly: this.options.plotly, onRemedy }).element;
    this.finished.dataset.run = trace.id;
    this.live = this.saved = null;
    show(this.body, this.finished);
  }

  on_saved(id) {
    const address = new URL(location);
    address.searchParams.set("run", id);
    if (address.href !== location.href) history.pushState(null, "", address);
    this.saved = h("a", { href: address, title: "This link reopens the run" }, "saved");
  }

  on_comparison(comparison) {
    show(this.comparison, policiesCard(comparison, (id) => this.trigger("select", { id }), () => show(this.comparison)));
  }

  on_error(message) {
    show(this.error, h("div", { class: "dp-card dp-finding dp-serious dp-error", role: "alert" }, message));
  }

  on_end() {
    if (!this.finished.isConnected) show(this.body, this.finished);
    this.live = null;
    show(this.status, this.saved);
    this.setState("idle");
  }

  setState(state) {
    document.body.dataset.state = state;
  }
}

function welcome() {
  return card(
    "welcome",
    "See why a language model generated what it did",
    "",
    h("p", {}, "Press Run, or try an example above. You will see which tokens were cut, where each stop fired, how every beam scored, and what the mask forbade."),
    note("A model is downloaded the first time that it runs."),
  );
}
