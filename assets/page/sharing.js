// Sharing a saved run: links, files and code.

import { button, download, h, note, show } from "../views/dom.js";
import { runLink, specLink } from "./links.js";
import { reporting } from "./picker.js";
import { ask } from "./server.js";

export function sharingCard(run) {
  const outcome = h("div");
  const exported = (form) => ask({ kind: "export_run", run, form });
  const file = (form, type) => async () => {
    download(`run-${run.slice(0, 8)}.${form}`, await exported(form), type);
    show(outcome);
  };
  // The text is always shown, since a page served over plain HTTP has no clipboard.
  const copy = (label, make) => async () => {
    const text = await make();
    const box = h(
      "textarea",
      { readonly: "", rows: Math.min(text.split("\n").length + 2, 14), "aria-label": label },
      text,
    );
    const copied = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    show(outcome, note(`${label}${copied ? ", copied:" : ":"}`), box);
    box.select();
  };
  const actions = {
    "Copy the link": copy("The link to this run", () => runLink(run)),
    "Link with the spec": copy("A link that fills the controls", async () => specLink(await exported("spec"))),
    "HTML file": file("html", "text/html"),
    CSV: file("csv", "text/csv"),
    "Copy as code": copy("Code for the playground", () => exported("playground")),
    "Copy as transformers code": copy("Code for transformers", () => exported("transformers")),
  };
  const buttons = Object.entries(actions).map(([label, action]) => button(label, () => reporting(outcome, action)));
  return h(
    "div",
    { class: "dp-card", "data-card": "sharing" },
    h("h2", {}, "Share"),
    h("div", { class: "dp-bar" }, buttons),
    outcome,
  );
}
