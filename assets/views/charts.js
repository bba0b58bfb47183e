// Plotly charts: each result's total by step, and the final scores split into their parts.

import { card, h, note } from "./dom.js";
import { clipped, spelled } from "./words.js";

const RESULTS_CHARTED = 24;
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash", "longdashdot"];
let loading = null;

function plotly(url) {
  loading ??= new Promise((resolve, reject) => {
    document.head.append(h("script", { src: url, onload: () => resolve(window.Plotly), onerror: reject }));
  });
  return loading;
}

// Plotly reads tags in any text, and would eat a token such as <s>.
function plain(text) {
  return spelled(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("%", "&#37;");
}

export function chartsCard(search, url, onSelect) {
  const results = search.row.results.filter((result) => result.ids.length).slice(0, RESULTS_CHARTED);
  const [totals, scores] = [h("div", { "data-chart": "totals" }), h("div", { "data-chart": "scores" })];
  const some = search.row.results.length > RESULTS_CHARTED && note(`The best ${RESULTS_CHARTED} results.`);
  const element = card("charts", "Total by step", "", totals, h("h3", {}, "Scores, by part"), scores, some);
  const draw = async () => {
    const Plotly = await plotly(url);
    if (!element.isConnected) return;
    const style = getComputedStyle(element);
    const colour = (name) => style.getPropertyValue(`--dp-${name}`).trim();
    const figures = [[totals, totalsFigure(search, results, colour)], [scores, scoresFigure(search, results, colour)]];
    for (const [box, figure] of figures) {
      await Plotly.newPlot(box, figure.data, themed(figure.layout, colour), { displayModeBar: false });
      box.on("plotly_click", ({ points }) => onSelect(points[0].customdata));
    }
    resizing.observe(element);
  };
  const resizing = new ResizeObserver(() => {
    for (const box of [totals, scores]) {
      if (box.clientWidth && Math.abs(box.clientWidth - box.firstChild.querySelector("svg").clientWidth) > 1) window.Plotly.Plots.resize(box);
    }
  });
  // Plotly is slow to load and to draw, so the tokens are painted first.
  requestAnimationFrame(() => setTimeout(() => draw().catch(() => element.append(note("The charts could not be drawn."))), 30));
  return element;
}

function totalsFigure(search, results, colour) {
  const data = results.map((result) => ({
    type: "scatter",
    mode: result.nodes.length > 40 ? "lines" : "lines+markers",
    x: result.nodes.map((_, step) => step + 1),
    y: result.nodes.map((index) => search.row.nodes[index].total),
    text: result.nodes.map((index) => plain(search.nodeLabel(index))),
    customdata: result.nodes,
    hovertemplate: `%{text}<br>%{y:.2f}<extra>${search.laneName(result.lane)}</extra>`,
    line: { color: colour(`lane-${result.lane % 6}`), width: 1.6, dash: DASHES[result.lane % 6] },
    marker: { size: 4 },
  }));
  const steps = { title: { text: "step", standoff: 2 }, dtick: Math.ceil(search.steps / 10) };
  return { data, layout: { height: 190, showlegend: false, xaxis: steps, yaxis: {} } };
}

function scoresFigure(search, results, colour) {
  const parts = [
    ["log p", "slate", "", (result) => result.logprobs.reduce((sum, logprob) => sum + logprob, 0)],
    ["rules", "amber", "/", (result) => result.rules],
    ["diversity", "stop", "x", (result) => -result.diversity],
  ];
  const divisor = (result) => result.ids.length ** search.setting("length_penalty");
  const data = parts
    .filter(([, , , part]) => results.some((result) => Math.abs(part(result)) > 1e-4))
    .map(([name, tint, shape, part]) => ({
      type: "bar",
      orientation: "h",
      name: `${name} ÷ length`,
      y: results.map((_, place) => place),
      x: results.map((result) => part(result) / divisor(result)),
      hovertext: results.map((result) => `${part(result).toFixed(2)} ÷ ${divisor(result).toPrecision(3)}`),
      customdata: results.map((result) => result.nodes.at(-1)),
      hovertemplate: `%{hovertext} = %{x:.3f}<extra>${name}</extra>`,
      marker: { color: colour(tint), pattern: { shape } },
    }));
  const names = results.map((result) => `${search.laneName(result.lane)} ${plain(clipped(result.text, 12))}`);
  const yaxis = { autorange: "reversed", tickvals: [...names.keys()], ticktext: names, showgrid: false };
  const legend = { orientation: "h", x: 0, xref: "container", y: 1, yref: "container", yanchor: "top" };
  return { data, layout: { height: 62 + 18 * results.length, barmode: "relative", showlegend: true, legend, xaxis: {}, yaxis } };
}

function themed(layout, colour) {
  const axis = { gridcolor: colour("line"), zerolinecolor: colour("line"), automargin: true, fixedrange: true };
  return {
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
    margin: { l: 8, r: 4, t: 6, b: 8 },
    hovermode: "closest",
    font: { size: 11, color: colour("soft"), family: "inherit" },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
  };
}
