// A step of a lesson, beside the step that it is compared with.

import { button, h, note } from "../views/dom.js";
import { differencesTable } from "../views/pinned.js";
import { promptCard } from "../views/prompt.js";
import { RunView } from "../views/run.js";
import { clipped } from "../views/words.js";
import { openRun, openSpec } from "./navigation.js";

// With `hidden`, the last side shows only what the model was given.
export function sceneView({ sides, differences, live }, hidden = false) {
  const shown = sides.map((side, place) => sideView(side, live, hidden && place === sides.length - 1));
  return [
    differences.length > 0 &&
      h("div", { class: "dp-card", "data-card": "differences" }, differencesTable(differences, ["Before", "After"])),
    h("div", { class: "dp-sides" }, shown),
  ];
}

export function explore({ trace, step }) {
  if (trace) openRun(trace.id);
  else openSpec(step.spec);
}

// So that a class can predict the outcome.
function settings(spec) {
  const sections = ["truncation", "stop", "rows", "allowed", "search", "pitfalls"].filter((name) => spec[name]);
  const lines = sections.map((name) =>
    h("div", {}, h("code", {}, `${name}: ${clipped(JSON.stringify(spec[name]), 240)}`)),
  );
  return lines.length > 0 && h("div", { class: "dp-card" }, lines);
}

function sideView(side, live, hidden) {
  const { step, trace, refusal, place } = side;
  const label = live ? "run just now" : trace || refusal ? "recorded" : "not recorded";
  const head = h(
    "header",
    {},
    h("h3", {}, step.action),
    h("span", { class: "dp-chip" }, label),
    button("Open in Explore", () => explore(side)),
  );
  const given = trace
    ? promptCard(trace, 1)
    : step.spec.prompt && h("p", { class: "dp-card dp-as-typed", dir: "auto" }, step.spec.prompt);
  if (hidden)
    return h(
      "section",
      { class: "dp-stack", "data-side": step.name },
      head,
      h("p", { class: "dp-outcome dp-asked" }, "What will come out?"),
      h("div", { class: "dp-stack" }, given, settings(step.spec)),
    );
  const run = trace && new RunView(trace, { compact: true, first: place }).element;
  const otherwise = refusal
    ? [given, h("div", { class: "dp-card dp-finding dp-serious" }, refusal)]
    : note("Press Run live to see this step.");
  return h(
    "section",
    { class: "dp-stack", "data-side": step.name },
    head,
    h("p", { class: "dp-outcome" }, step.outcome),
    run || h("div", { class: "dp-stack" }, otherwise),
  );
}
