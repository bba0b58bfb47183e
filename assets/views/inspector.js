// Why this token: its alternatives, and what each rule did to them.

import { button, card, h, note } from "./dom.js";
import { fixed, percent, signed, spelled } from "./words.js";

export function inspectorCard(search, index, { onSelect, onBranch }) {
  const node = search.row.nodes[index];
  const choice = search.choiceOf(index);
  const kept = new Map(search.siblings(index).map((sibling) => [search.row.nodes[sibling].token, sibling]));
  const before = search.ancestry(node.parent).map((ancestor) => search.row.nodes[ancestor].token);
  const alternatives = choice.tokens.map((token, place) => {
    const { removed, effects } = effectsOn(search, choice, place);
    const sibling = kept.get(token);
    const verdict = token === node.token ? h("strong", {}, verdictOf(search, sibling, true)) : !removed && verdictOf(search, sibling);
    const share = Math.exp(choice.logprobs[place]);
    const name = h("code", { class: removed && "dp-removed", title: `id ${token}` }, spelled(search.label(token)));
    return h(
      "li",
      { "data-token": token },
      sibling === undefined ? name : h("button", { type: "button", onclick: () => onSelect(sibling) }, name),
      h("span", { class: "dp-share" }, h("i", { style: `width: ${(28 * share) / Math.exp(choice.logprobs[0])}px` }), percent(share)),
      h("span", { class: "dp-effects" }, [...effects, verdict].filter(Boolean).map((effect) => h("span", {}, effect))),
      onBranch && button("↳", () => onBranch([...before, token]), { title: "Go on from this token", "aria-label": `Branch from ${spelled(search.label(token))}` }),
    );
  });
  return card(
    "inspector",
    ["Why ", h("code", {}, spelled(search.nodeLabel(index)))],
    `${search.laneName(node.lane)} · step ${node.step + 1} · id ${node.token}`,
    h("ul", { class: "dp-alternatives" }, alternatives),
    choice.conflict && note(`${choice.conflict} forbade everything allowed here, so it gave way.`),
    choice.mask_removed !== null && note(`${percent(choice.mask_removed)} of the probability lay outside the mask.`),
    note(`Entropy ${fixed(choice.entropy)} nats. This token: ${search.fate(index)}.`),
    total(search, node),
  );
}

function effectsOn(search, choice, place) {
  const effects = [];
  let removed = false;
  for (const [rule, changes] of Object.entries(choice.changes)) {
    removed ||= changes[place] === null;
    if (changes[place] !== 0) effects.push(changes[place] === null ? `removed by ${rule}` : `${signed(changes[place])} ${rule}`);
  }
  if (choice.conflict && !effects.some((effect) => /(mask|prefix)$/.test(effect))) {
    const forced = search.row.prefix[choice.step];
    const restored = forced === undefined ? !choice.forbidden[place] : forced === choice.tokens[place];
    if (restored) return { removed: false, effects: [...effects, "restored"] };
  }
  const takers = choice.taken_by?.[place] ?? [];
  if (takers.length && !removed) {
    const lanes = [...new Set(takers)].map((lane) => search.laneName(lane)).join(", ");
    effects.push(`${signed(-takers.length * search.setting("diversity_penalty"))}, taken by ${lanes}`);
  }
  if (choice.forbidden?.[place] && !removed) effects.push("outside the mask");
  return { removed, effects };
}

function verdictOf(search, index, isSelected = false) {
  const fate = search.row.nodes[index]?.fate;
  if (fate === undefined || fate === "outscored") return search.setting("do_sample") ? "not drawn" : "outscored";
  if (fate === "late") return "ended too low";
  return isSelected ? "chosen" : "kept";
}

function total(search, node) {
  const terms = [
    ["so far", search.row.nodes[node.parent]?.total ?? 0],
    ["log p", node.logprob],
    Math.abs(node.rules) >= 0.005 && ["rules", node.rules],
    node.diversity > 0 && ["diversity", -node.diversity],
  ];
  const term = (name, text) => h("span", { class: "dp-role" }, h("code", {}, text), h("small", {}, name));
  return h(
    "div",
    { class: "dp-bar dp-total-sum" },
    terms.filter(Boolean).map(([name, value], place) => term(name, place ? signed(value) : fixed(value))),
    term("total", `= ${fixed(node.total)}`),
  );
}
