// Marking the models in the list that are on disk. The list is Gradio's, so the mark is a style.

import { h } from "../views/dom.js";
import { ask } from "./server.js";

const style = document.head.appendChild(h("style"));

export async function markModels() {
  const names = await ask({ kind: "models_on_disk" }).catch(() => []);
  const rule = (name) => `#panel-prompt [role=option][aria-label="${CSS.escape(name)}"] { --on-disk: "on disk"; }`;
  style.textContent = names.map(rule).join("\n");
}
