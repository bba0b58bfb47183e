// The token budget under the prompt, and the summaries on the closed sections.

import { h, note, show } from "../views/dom.js";
import { counted, fixed } from "../views/words.js";
import { hear } from "./navigation.js";

const GIVE_UP_MILLISECONDS = 20_000;

// One question at a time, however fast the typing, and always a last one about the latest text.
export function mount(root, { trigger }) {
  let waiting = null;
  let outdated = false;
  const settle = () => {
    clearTimeout(waiting);
    waiting = outdated ? setTimeout(settle, GIVE_UP_MILLISECONDS) : null;
    if (outdated) trigger("input");
    outdated = false;
    root.setAttribute("aria-busy", Boolean(waiting));
  };
  const edited = () => {
    outdated = true;
    if (!waiting) settle();
  };
  hear("edited", edited);
  let summaries = {};
  const summarise = () => {
    for (const [name, summary] of Object.entries(summaries)) {
      document.querySelector(`#panel-${name}.block > button`)?.setAttribute("data-summary", summary);
    }
  };
  // Gradio may draw the sections after this.
  new MutationObserver(summarise).observe(root.closest("#controls"), { childList: true, subtree: true });
  return (value) => {
    const budget = JSON.parse(value);
    if (budget.answer) settle();
    else outdated ||= Boolean(waiting);
    summaries = budget.summaries ?? summaries;
    summarise();
    if (budget.error) return show(root, warning(budget.error));
    const { device, dtype } = budget.environment;
    const limit = budget.window.config_limit && counted(budget.window.config_limit, "position");
    show(
      root,
      budget.prompt.audio_seconds === null
        ? tokens(budget)
        : note(`${fixed(budget.prompt.audio_seconds, 1)} s of audio`),
      budget.edges.map((each) => edge(each, budget.prompt)),
      note([device.toUpperCase(), dtype, limit].filter(Boolean).join(" · ")),
      budget.warnings.map(warning),
    );
  };
}

function warning(message) {
  return h("p", { class: "dp-note dp-warning" }, message);
}

// Where the cut falls in the text.
function edge([place, before, after], { cut }) {
  const cutIsBefore = place === cut[0][1];
  const side = (text, isCut) => h(isCut ? "s" : "span", {}, text.replaceAll("\n", "↵"));
  return h(
    "p",
    { class: "dp-note dp-edge-of-cut", dir: "auto" },
    "…",
    side(before, cutIsBefore),
    "✂",
    side(after, !cutIsBefore),
    "…",
  );
}

function tokens({ tokens: count, prompt, window }) {
  if (!window.size) return note(`${counted(count, "token")} · no window`);
  const number = (value) => value.toLocaleString("en");
  const overflow = prompt.cut.length ? 0 : Math.max(count - window.size, 0);
  const parts = [];
  let at = 0;
  for (const [start, end] of overflow ? [[0, overflow]] : prompt.cut) {
    parts.push(["kept", start - at], ["cut", end - start]);
    at = end;
  }
  const cut = parts.reduce((sum, [kind, size]) => sum + (kind === "cut" ? size : 0), 0);
  const free = window.size - (count - cut) - prompt.reserved;
  parts.push(["kept", count - at], ["new", prompt.reserved], ["free", free]);
  const sum = [
    `${number(count - cut)} ${cut ? "kept" : "tokens"}`,
    prompt.reserved && `${number(prompt.reserved)} new`,
  ];
  return [
    h(
      "div",
      { class: "dp-budget" },
      parts.map(([kind, size]) => size > 0 && h("i", { class: `dp-budget-${kind}`, style: `flex: ${size}` })),
    ),
    note(
      cut > 0 && `${number(cut)} ${overflow ? "out of view" : "cut"} · `,
      `${sum.filter(Boolean).join(" + ")}${free ? ", in a" : " ="} window of ${number(window.size)}`,
    ),
  ];
}
