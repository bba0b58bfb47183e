// Look-ups into one row's recorded search. Nothing here decides anything; it only reads the trace.

import { ENDINGS } from "./words.js";

export class Search {
  constructor(trace, row) {
    this.trace = trace;
    this.row = row;
    this.steps = (row.nodes.at(-1)?.step ?? -1) + 1;
    this.returned = new Set(row.results.flatMap((result) => result.nodes));
    this.choices = new Map(row.choices.map((choice) => [key(choice.lane, choice.node), choice]));
    this.children = Map.groupBy(row.nodes.keys(), (index) => key(row.nodes[index].lane, row.nodes[index].parent));
  }

  setting(name) {
    return this.trace.settings[name]?.value;
  }

  get laneCount() {
    return this.setting(this.setting("num_beams") > 1 ? "num_beam_groups" : "num_return_sequences");
  }

  laneName(lane) {
    return `${this.setting("num_beams") === 1 && this.laneCount > 1 ? "S" : "G"}${lane + 1}`;
  }

  label(token) {
    return this.trace.vocabulary[token] ?? `<id ${token}>`;
  }

  // The whole character, on the token that completes one.
  nodeLabel(index) {
    const node = this.row.nodes[index];
    return node.piece || this.label(node.token);
  }

  choiceOf(index) {
    const node = this.row.nodes[index];
    return this.choices.get(key(node.lane, node.parent));
  }

  siblings(index) {
    const node = this.row.nodes[index];
    return this.children.get(key(node.lane, node.parent));
  }

  childrenOf(index) {
    return this.children.get(key(this.row.nodes[index].lane, index)) ?? [];
  }

  ancestry(index) {
    const chain = [];
    for (let at = index; at >= 0; at = this.row.nodes[at].parent) chain.push(at);
    return chain.reverse();
  }

  // Whether the mask forbade the model's first choice where this node was chosen.
  overridden(index) {
    const choice = this.choiceOf(index);
    const enforced = this.trace.spec.allowed?.mode === "enforce" && choice?.step >= this.row.prefix.length;
    return enforced && choice.forbidden[0] && choice.tokens[0] !== this.row.nodes[index].token;
  }

  fate(index) {
    const node = this.row.nodes[index];
    const ending = ENDINGS[node.reason];
    if (node.fate === "outscored") return "outscored: the best candidate that did not become a beam";
    if (node.fate === "late") return `would have ended (${ending}), but ranked below the group's width`;
    if (node.fate === "displaced") return `ended (${ending}), but the group's pool kept better ones`;
    if (this.returned.has(index)) return ending ? `returned; ended by ${ending}` : "on a returned beam";
    if (node.fate === "ended") return `ended (${ending}), but is not among the results asked for`;
    if (!this.choices.has(key(node.lane, index))) return "still live when its group finished";
    const continued = this.childrenOf(index).some((child) => !["outscored", "late"].includes(this.row.nodes[child].fate));
    return continued ? "kept here, dropped later" : `dropped at step ${node.step + 2}: its continuations were outscored`;
  }
}

function key(lane, node) {
  return `${lane}:${node}`;
}
