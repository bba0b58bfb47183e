// The run's settings, where each came from, and what it ran on.

import { h, note, table } from "./dom.js";
import { clipped, counted } from "./words.js";

const SOURCES = {
  spec: "you",
  model: "the model's config",
  transformers: "transformers' default",
  playground: "the playground's default",
  drawn: "drawn at random",
};
const WINDOW_SOURCES = { spec: "you", config: "the model's config", tokenizer: "the tokenizer", none: "" };

export function detailsCard(trace) {
  const { environment, window, cost } = trace;
  const settings = Object.entries(trace.settings).map(([name, { value, source, ignored }]) => [
    h("code", {}, `${name} = ${clipped(JSON.stringify(value), 40)}`),
    ignored ? `${SOURCES[source]}; ignored: ${ignored}` : SOURCES[source],
  ]);
  const versions = Object.entries(environment.versions).map((pair) => pair.join(" "));
  return h(
    "details",
    { class: "dp-card", "data-card": "details" },
    h("summary", {}, "Settings in force"),
    table(["Setting", "From"], [[h("code", {}, `window = ${window.size ?? "none"}`), WINDOW_SOURCES[window.source]], ...settings]),
    note(`${cost.forward_passes} forward passes over ${counted(cost.tokens_computed, "token")}, by the ${environment.scorer} scorer.`),
    note([environment.revision && `revision ${environment.revision.slice(0, 10)}`, ...versions].filter(Boolean).join(" · ")),
  );
}
