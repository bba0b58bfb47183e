// The list of saved runs.

import { button, card, h, show, table } from "../views/dom.js";
import { clipped } from "../views/words.js";

export function mount(root, { trigger }) {
  const line = ({ id, created, model, prompt, output }) => {
    const open = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      trigger("select", { id });
    };
    const link = h(
      "a",
      { href: `?run=${encodeURIComponent(id)}`, onclick: open, dir: "auto" },
      clipped(prompt.trim() || "(blank)", 90),
    );
    return [new Date(created).toLocaleString(), link, h("span", { dir: "auto" }, clipped(output, 90)), model];
  };
  return (value) => {
    const { runs = [], more, note } = JSON.parse(value || "{}");
    const older = more && button("Show older ones", () => trigger("expand", { count: runs.length * 4 }));
    show(
      root,
      card(
        "sessions",
        "Saved runs",
        note,
        runs.length > 0 && table(["When", "Input", "Best output", "Model"], runs.map(line)),
        older,
      ),
    );
  };
}
