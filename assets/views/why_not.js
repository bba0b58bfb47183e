// "Why not…?": follow a phrase through the recorded search, from the selected step, to where it lost.

import { button, h, note, show } from "./dom.js";
import { effectsOn } from "./effects.js";
import { counted, ENDINGS, fixed, LANE_ENDINGS, percent, spelled } from "./words.js";

const quote = (text) => `“${spelled(text)}”`;

export function whyNot(search, index, probe) {
  const { lane, parent, token } = search.row.nodes[index];
  const box = h("input", {
    type: "text",
    placeholder: "Why not…? Type a token or a phrase",
    "aria-label": "Why not",
    dir: "auto",
  });
  const answer = h("div", { class: "dp-answer", role: "status" });
  const phrase = () =>
    /^\S/.test(box.value) && search.label(token).startsWith(" ") && /^[\p{L}\p{N}]/u.test(box.value)
      ? ` ${box.value}`
      : box.value;
  const askModel = async () => {
    const asked = phrase();
    show(answer, note("Asking the model…"));
    try {
      const probed = await probe(
        search.ancestry(parent).map((at) => search.row.nodes[at].token),
        asked,
      );
      Object.assign(search.trace.vocabulary, probed.vocabulary);
      if (asked === phrase())
        show(answer, h("p", {}, follow(search, lane, parent, byIds(probed)).text), wholePhrase(probed));
    } catch (error) {
      show(answer, note(error.message));
    }
  };
  box.addEventListener("input", () => {
    const verdict = box.value && follow(search, lane, parent, byText(search, phrase()));
    show(
      answer,
      verdict && [
        h("p", {}, verdict.text),
        verdict.bounded && probe && button("Load the model and find out", askModel),
      ],
    );
  });
  return h("div", { class: "dp-why-not" }, box, answer);
}

// A reader gives the phrase's next token and the choice that knows it: undefined at the end, a null token if unknown.
function byIds({ ids, choices }) {
  let at = 0;
  return (recorded) =>
    at < ids.length ? { token: ids[at], choice: { ...choices[at++], ...pick(recorded) } } : undefined;
}

function pick(recorded) {
  return recorded ? { lane: recorded.lane, node: recorded.node } : {};
}

// With no tokenizer at hand, take the longest recorded token that the text starts with. Part of a word counts only if it was kept.
function byText(search, phrase) {
  let rest = phrase;
  return (choice, kept) => {
    if (!rest) return undefined;
    const fits = (token) => {
      const label = search.label(token);
      return rest.startsWith(label) && (kept.has(token) || !/^[\p{L}\p{N}]/u.test(rest.slice(label.length)));
    };
    const [token = null] = (choice?.tokens ?? [])
      .filter(fits)
      .toSorted((a, b) => search.label(b).length - search.label(a).length);
    const unread = rest;
    rest = token === null ? "" : rest.slice(search.label(token).length);
    return { token, choice, unread };
  };
}

function follow(search, lane, start, read) {
  const { nodes } = search.row;
  for (let beam = start; ;) {
    const recorded = search.choiceAt(lane, beam);
    const kept = new Map(
      search
        .childrenAt(lane, beam)
        .filter((child) => !search.rejected(child))
        .map((child) => [nodes[child].token, child]),
    );
    const next = read(recorded, kept);
    if (!next) return { text: beam === start ? "That has no tokens." : `It was in the search: ${search.fate(beam)}.` };
    const survived = beam === start ? "" : `It got as far as ${quote(search.nodeLabel(beam))}. `;
    if (!recorded) {
      const why = nodes[beam].reason
        ? `There it ended: ${ENDINGS[nodes[beam].reason]}.`
        : `Then its group finished: ${LANE_ENDINGS[search.row.lanes[lane].ending]}.`;
      return { text: survived + why };
    }
    if (next.token === null) return { text: survived + bound(search, recorded, next.unread), bounded: true };
    if (!kept.has(next.token)) return { text: survived + loss(search, next, [...kept.values()].length > 0) };
    beam = kept.get(next.token);
  }
}

function bound(search, choice, unread) {
  const favourites = Math.min(choice.tokens.length, 8);
  const most = percent(Math.exp(choice.logprobs[favourites - 1]));
  const masked = search.trace.spec.allowed?.mode === "enforce" ? " The mask may also forbid it." : "";
  return `At step ${choice.step + 1}, ${quote(unread)} does not match any of the model's ${favourites} favourites. As a token of its own, it had ${most} at most.${masked}`;
}

function loss(search, { token, choice }, siblingsKept) {
  const place = choice.tokens.indexOf(token);
  const name = quote(search.label(token));
  if (place < 0) return `At step ${choice.step + 1}, the model gave ${name} no chance at all.`;
  const { nodes } = search.row;
  const takers = search.takersOf(choice, token);
  const { removedBy, effects, change } = effectsOn(search, choice, place, takers);
  const lead = `At step ${choice.step + 1}, the model gave ${name} ${percent(Math.exp(choice.logprobs[place]))}`;
  if (removedBy === "prefix") return `${lead}, but the row's prefix fixed another token.`;
  if (removedBy) return `${lead}, but it was ${removedBy === "mask" ? "masked" : `banned by ${removedBy}`}.`;
  const rules = effects.length ? ` (${effects.join("; ")})` : "";
  if (search.setting("do_sample")) return `${lead}${rules}. It could have been drawn, and was not.`;
  const total = (nodes[choice.node]?.total ?? 0) + choice.logprobs[place] + change;
  const rivals = search.keptAt(choice.lane, choice.step).map((index) => nodes[index]);
  const worst = rivals.reduce((low, node) => (node.total < low.total ? node : low));
  if (total > worst.total + 1e-3)
    return `${lead}${rules}. It would have ended there, but ranked below the group's width, so it was not pooled.`;
  const fate = search.setting("num_beams") > 1 && (choice.node >= 0 || !siblingsKept) ? "pruned" : "outscored";
  return `${lead}${rules}. It was ${fate} by ${fixed(worst.total - total)}: its total was ${fixed(total)}, and ${quote(search.label(worst.token))} was kept with ${fixed(worst.total)}.`;
}

function wholePhrase({ ids, choices }) {
  const total = choices.reduce(
    (sum, choice, at) => sum + (choice.logprobs[choice.tokens.indexOf(ids[at])] ?? -Infinity),
    0,
  );
  return (
    ids.length > 1 &&
    choices.length === ids.length &&
    note(`The whole phrase: ${counted(ids.length, "token")}, log p ${fixed(total)}.`)
  );
}
