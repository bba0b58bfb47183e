// One trace in all its views, with one selection and one step shared between them.

import { beamsCard } from "./beams.js";
import { chartsCard } from "./charts.js";
import { detailsCard } from "./details.js";
import { button, h, show } from "./dom.js";
import { findings } from "./findings.js";
import { inspectorCard } from "./inspector.js";
import { maskCard } from "./mask.js";
import { goneAt, promptCard } from "./prompt.js";
import { resultsCard } from "./results.js";
import { Search } from "./search.js";
import { fixed } from "./words.js";

export class RunView {
  // `onRemedy` gets a merge patch for the spec; without it, nothing offers to run again.
  constructor(trace, { plotly, onRemedy }) {
    Object.assign(this, { trace, plotly, onRemedy, row: null, selected: null, step: Infinity });
    this.searches = trace.rows.map((row) => new Search(trace, row));
    this.slots = Object.fromEntries(["prompt", "beams", "mask", "inspector", "charts"].map((name) => [name, h("div", { class: `dp-slot-${name}` })]));
    this.results = resultsCard(this.searches);
    const { prompt, beams, mask, inspector, charts } = this.slots;
    this.element = h(
      "div",
      { class: "dp-run", onclick: (event) => this.clicked(event), onkeydown: (event) => this.pressed(event), tabindex: -1 },
      h("div", { class: "dp-main" }, findings(trace, onRemedy), prompt, this.results, mask, beams),
      h("div", { class: "dp-side" }, inspector, charts, this.toolsCard(), detailsCard(trace)),
    );
    show(prompt, promptCard(trace, this.step));
    this.showRow(0);
  }

  toolsCard() {
    const { trace } = this;
    const { device, dtype } = trace.environment;
    const ids = h("input", { type: "checkbox", onchange: () => this.element.classList.toggle("dp-show-ids", ids.checked) });
    const download = () => {
      const href = URL.createObjectURL(new Blob([JSON.stringify(trace)], { type: "application/json" }));
      h("a", { href, download: `trace-${trace.id}.json` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 10_000);
    };
    const facts = [trace.spec.model, device, dtype, `${fixed(trace.cost.seconds)} s`, trace.cancelled && "stopped early"];
    return h(
      "div",
      { class: "dp-card", "data-card": "tools" },
      h("p", { class: "dp-note" }, facts.filter(Boolean).join(" · ")),
      h("div", { class: "dp-bar" }, h("label", {}, ids, " Show token ids"), button("Download the trace", download)),
    );
  }

  showRow(row, selected = this.searches[row].row.results[0]?.nodes[0] ?? null) {
    const search = this.searches[row];
    this.row = row;
    this.beams = beamsCard(this.searches, row, { onRow: (other) => this.showRow(other), onStep: (step) => this.showStep(step) });
    for (const chart of this.slots.charts.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(chart);
    show(this.slots.beams, (search.steps > 0 || this.searches.length > 1) && this.beams.element);
    show(this.slots.mask, search.row.results.length > 0 && maskCard(search, row, this.onRemedy));
    show(this.slots.charts, search.steps > 0 && chartsCard(search, this.plotly, (node) => this.select(node)));
    this.select(selected);
  }

  select(node) {
    const search = this.searches[this.row];
    this.selected = node;
    for (const element of this.results.querySelectorAll(".dp-selected")) element.classList.remove("dp-selected");
    for (const element of this.results.querySelectorAll(`[data-row="${this.row}"] [data-node~="${node}"]`)) {
      element.classList.add("dp-selected");
    }
    const actions = { onSelect: (other) => this.select(other), onBranch: this.onRemedy && ((ids) => this.branch(ids)) };
    const close = button("Close", () => this.element.classList.remove("dp-inspecting"), { class: "dp-button dp-sheet-close" });
    show(this.slots.inspector, node !== null && [inspectorCard(search, node, actions), close]);
    this.beams.update(node, this.step);
  }

  branch(prefix) {
    this.onRemedy({ rows: this.trace.spec.rows.map((row, index) => (index === this.row ? { ...row, prefix } : row)) });
  }

  showStep(step) {
    const { trace } = this;
    this.step = step < this.searches[this.row].steps ? step : Infinity;
    if (goneAt(trace, trace.rows[this.row], Infinity)) show(this.slots.prompt, promptCard(trace, this.step));
    for (const line of this.results.querySelectorAll(".dp-result")) {
      const row = trace.rows[line.dataset.row];
      const gone = this.step === Infinity ? 0 : goneAt(trace, row, step) - row.prompt.ids.length;
      for (const token of line.querySelectorAll("[data-step]")) {
        token.classList.toggle("dp-later", Number(token.dataset.step) >= this.step);
        token.classList.toggle("dp-gone", Number(token.dataset.step) < gone);
      }
    }
    this.beams.update(this.selected, this.step);
  }

  clicked({ target }) {
    const picked = target.closest("[data-node]");
    if (!picked) return;
    const [row, node] = [Number(picked.closest("[data-row]").dataset.row), Number.parseInt(picked.dataset.node)];
    if (row === this.row) this.select(node);
    else this.showRow(row, node);
    this.element.classList.add("dp-inspecting");
    this.element.focus({ preventScroll: true });
  }

  pressed(event) {
    if (this.selected === null || event.target.matches("input, .dp-table") || !event.key.startsWith("Arrow")) return;
    const search = this.searches[this.row];
    const { nodes } = search.row;
    const column = [...nodes.keys()].filter((index) => nodes[index].step === nodes[this.selected].step);
    const children = search.childrenOf(this.selected);
    const next = {
      ArrowLeft: nodes[this.selected].parent,
      ArrowRight: children.find((child) => search.returned.has(child)) ?? children[0],
      ArrowUp: column[column.indexOf(this.selected) - 1],
      ArrowDown: column[column.indexOf(this.selected) + 1],
    }[event.key];
    event.preventDefault();
    if (next >= 0) this.select(next);
    this.element.focus({ preventScroll: true });
  }
}
