// One session: its name, its notes, and its line of runs with their branches.

import { button, h, note, show, table } from "../views/dom.js";
import { clipped, counted } from "../views/words.js";
import { runLink } from "./links.js";
import { openRun } from "./navigation.js";
import { reporting } from "./picker.js";
import { askAsVisitor } from "./server.js";

export function sessionCard(session, query, { change, buttons }) {
  const name = field(
    "input",
    { "aria-label": "Session name", class: "dp-name", maxlength: 200 },
    session.name,
    (text) => change("describe", { name: text.trim() || session.name }),
  );
  const notes = field("textarea", { "aria-label": "Notes", placeholder: "Notes" }, session.notes, (text) =>
    change("describe", { notes: text }),
  );
  const runs = h("div");
  const draw = ({ runs: listed, total }) => {
    const all = () =>
      reporting(runs, async () => draw(await askAsVisitor({ kind: "session", session: session.id, count: total })));
    const some =
      listed.length < total &&
      note(`${listed.length} of ${counted(total, "run")}${query && ", for your search"}. `, button("Show all", all));
    show(runs, some, runsTable(listed, change));
  };
  draw(session);
  const bar = h(
    "div",
    { class: "dp-bar" },
    Object.entries(buttons).map(([label, action]) => button(label, action)),
  );
  return h("section", { class: "dp-card", "data-card": "session" }, name, notes, bar, runs);
}

function runsTable(runs, change) {
  const line = ({ id, number, branched_from: parent, model, prompt, output, note: text }) => {
    const open = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      openRun(id);
    };
    return [
      h(
        "span",
        { class: "dp-unbroken" },
        `${number}`,
        parent && h("small", { class: "dp-aside" }, ` ↳ from ${parent}`),
      ),
      h("a", { href: runLink(id), onclick: open, dir: "auto" }, clipped(prompt.trim() || "(blank)", 90)),
      h("span", { dir: "auto" }, clipped(output, 90)),
      h("small", { title: model }, model.split("/").at(-1)),
      field("textarea", { "aria-label": `Note on run ${number}`, rows: 1 }, text, (note) =>
        change("annotate", { run: id, note }),
      ),
    ];
  };
  return table(["Run", "Input", "Best output", "Model", "Note"], runs.map(line));
}

// Saved when typing pauses, and when the field is left.
function field(tag, attributes, text, save) {
  const element = Object.assign(h(tag, { dir: "auto", maxlength: 20_000, ...attributes }), { value: text });
  let timer = null;
  const flush = () => {
    clearTimeout(timer);
    if (element.value !== text) save((text = element.value));
  };
  element.addEventListener("change", flush);
  element.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(flush, 600);
  });
  return element;
}
