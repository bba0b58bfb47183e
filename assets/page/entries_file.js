// Allowed entries from a file, with a preview. Its value is their JSON, which no text box could hold.

import { button, h, note, show } from "../views/dom.js";
import { clipped, spelled } from "../views/words.js";
import { picker, reporting } from "./picker.js";
import { ask } from "./server.js";

const PREVIEWED = 4;

export function mount(root, { props, trigger }) {
  const [held, preview] = [h("div"), h("div", { "data-card": "preview" })];
  const hold = (entries) => {
    props.value = JSON.stringify(entries);
    show(preview);
    trigger("input");
  };
  const offer = async (file, choice = {}) => {
    const { entries, first, column, heading, fault } = await ask({ kind: "read_entries", file, ...choice });
    const again = (change) => reporting(preview, () => offer(file, { column, heading, ...change }));
    show(
      preview,
      first && columnChoice(first, column, heading, again),
      fault ? h("p", { class: "dp-note dp-warning", role: "alert" }, fault) : sample(entries),
      h(
        "div",
        { class: "dp-bar" },
        !fault && button(`Use ${howMany(entries)}`, () => hold(entries)),
        button("Cancel", () => show(preview)),
      ),
    );
  };
  show(root, picker("Entries from a file", ".txt,.csv,.tsv,.json,.jsonl", preview, offer), preview, held);
  return (value) => {
    const entries = JSON.parse(value);
    const remove = button("Remove them", () => hold([]));
    show(held, entries.length > 0 && [note(`${howMany(entries)}, besides any typed above: `, remove), sample(entries)]);
  };
}

function columnChoice(first, column, heading, onChange) {
  const options = first.map((cell, place) =>
    h("option", { selected: place === column && "" }, `${place + 1}: ${cell}`),
  );
  const select = h(
    "select",
    { "aria-label": "Column", onchange: () => onChange({ column: select.selectedIndex }) },
    options,
  );
  const box = h("input", {
    type: "checkbox",
    checked: heading && "",
    onchange: () => onChange({ heading: box.checked }),
  });
  return h(
    "div",
    { class: "dp-bar" },
    h("label", {}, "Column ", select),
    h("label", {}, box, " The first row is a heading"),
  );
}

function howMany({ length }) {
  return `${length.toLocaleString("en")} ${length === 1 ? "entry" : "entries"}`;
}

function sample(entries) {
  const text = (entry) => clipped(typeof entry === "string" ? spelled(entry) : JSON.stringify(entry), 36);
  const lines = entries.slice(0, PREVIEWED).map((entry) => h("li", {}, h("code", {}, text(entry))));
  return h("ul", { class: "dp-sample" }, lines, entries.length > PREVIEWED && h("li", {}, "…"));
}
