// A pinned run (A) against the one on screen (B).

import { button, card, h, note, table } from "./dom.js";
import { token, unitsOf } from "./tokens.js";
import { clipped } from "./words.js";

export function differencesTable(differences, names) {
  const shown = (value) => h("code", {}, value === null ? "unset" : clipped(JSON.stringify(value), 80));
  const rows = differences.map(({ setting, values }) => [h("code", {}, setting), ...values.map(shown)]);
  return table(["Setting", ...names], rows);
}

export function pinnedCard({ differences, partings }, { onOpen, onClose }) {
  return card(
    "pinned",
    "The pinned run (A) against this one (B)",
    [button("Open A", onOpen), " ", button("Unpin", onClose)],
    differences.length ? differencesTable(differences, ["A", "B"]) : note("The settings are the same."),
    partings.map((parting) => {
      const where = parting.step === null ? "" : `They part at step ${parting.step + 1}. `;
      return [
        h(
          "p",
          { class: "dp-parting" },
          h("strong", {}, partings.length > 1 && `Row ${parting.row + 1}. `, where),
          parting.why,
        ),
        aligned(parting),
      ];
    }),
  );
}

// Stretches that agree stand above one another, and so do the stretches between them.
function aligned({ outputs, alignment }) {
  const units = outputs.map((output) => unitsOf(output.pieces));
  const side = (which, [from, to]) =>
    h(
      "span",
      {},
      units[which].filter(({ last }) => from <= last && last < to).map((unit) => token(unit, outputs[which].ids)),
    );
  const blocks = alignment.flatMap(([equal, a, b]) => {
    // Token by token where they agree, so that the lines can wrap together.
    const pairs = equal
      ? Array.from({ length: a[1] - a[0] }, (_, at) => [a, b].map(([from]) => [from + at, from + at + 1]))
      : [[a, b]];
    return pairs.map((spans) =>
      h(
        "span",
        { class: equal ? "dp-pair" : "dp-pair dp-differs" },
        spans.map((span, which) => side(which, span)),
      ),
    );
  });
  return h(
    "div",
    { class: "dp-tokens dp-aligned" },
    h("strong", { class: "dp-pair" }, h("span", {}, "A "), h("span", {}, "B ")),
    blocks,
  );
}
