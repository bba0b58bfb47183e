// Choosing a file of prompts. Its value is the file.

import { h, note, show } from "../views/dom.js";
import { clipped, counted } from "../views/words.js";
import { picker } from "./picker.js";
import { ask } from "./server.js";

export function mount(root, { props }) {
  const report = h("div");
  const choose = async (file) => {
    props.value = "";
    const { count, expected, first } = await ask({ kind: "read_prompts", file });
    props.value = JSON.stringify(file);
    const summary = `${file.name}: ${counted(count, "prompt")}, ${expected.toLocaleString("en")} with an expected answer.`;
    show(report, note(summary, ` The first is “${clipped(first, 60)}”.`));
  };
  show(
    root,
    note("CSV or JSON Lines, with the columns prompt and, if you like, expected."),
    picker("Choose a file of prompts", ".csv,.tsv,.jsonl,.ndjson,.json,.txt", report, choose),
    report,
  );
  return () => {};
}
