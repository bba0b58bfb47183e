// A run that is still going: the beams so far. Text that a stop may yet take back is shown as held.

import { card, h } from "./dom.js";
import { rowHeading } from "./results.js";
import { Search } from "./search.js";
import { chip, laneChip, token, tokenLine, unitsOf } from "./tokens.js";
import { ENDINGS } from "./words.js";

const BEAMS_SHOWN = 8;

export class LiveRun {
  constructor(trace) {
    this.trace = trace;
    this.settled = trace.rows.map(() => new Map());
    this.searches = trace.rows.map((row) => new Search(trace, row));
  }

  add({ row, nodes, settled, vocabulary }) {
    const known = this.trace.rows[row].nodes;
    for (const node of nodes) known.push(node);
    Object.assign(this.trace.vocabulary, vocabulary);
    this.settled[row] = new Map(Object.entries(settled).map(([node, length]) => [Number(node), length]));
  }

  card() {
    const rows = this.searches.map((search, index) => {
      const beams = [...this.settled[index]]
        .slice(0, BEAMS_SHOWN)
        .map(([node, length]) => beamLine(search, node, length));
      return h("div", { class: "dp-row" }, rowHeading(search, index, this.searches.length), beams);
    });
    return card("live", "Results", "generating; the beams may yet change places", rows);
  }
}

function beamLine(search, leaf, settled) {
  const nodes = search.ancestry(leaf).map((index) => search.row.nodes[index]);
  const held = [
    { start: settled, end: Infinity, attributes: { class: "dp-held", title: "may be the start of a stop" } },
  ];
  const ids = nodes.map((node) => node.token);
  const tokens = unitsOf(nodes.map((node) => node.piece)).map((unit) => token(unit, ids, {}, held));
  const { lane, reason } = nodes.at(-1);
  return h(
    "div",
    { class: "dp-result" },
    laneChip(search, lane),
    tokenLine(tokens, reason && chip("ending", ENDINGS[reason])),
  );
}
