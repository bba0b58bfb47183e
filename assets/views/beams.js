// The card around the tree: the choice of row, zoom, and the scrubber that replays the search.

import { button, card, h } from "./dom.js";
import { Tree } from "./tree.js";

const MILLISECONDS_A_STEP = 450;

export function beamsCard(searches, rowIndex, { onRow, onStep }) {
  const search = searches[rowIndex];
  const tree = new Tree(search, rowIndex);
  const slider = h("input", { type: "range", min: 1, max: search.steps, "aria-label": "Step" });
  const position = h("span", { class: "dp-aside" });
  const go = (step) => onStep(Math.min(Math.max(step, 1), search.steps));
  slider.addEventListener("input", () => go(slider.valueAsNumber));

  const runnersUp = h("input", { type: "checkbox", onchange: () => tree.showRejected(runnersUp.checked) });

  let timer = null;
  const play = button("Play", () => {
    if (timer) return pause();
    play.textContent = "Pause";
    if (tree.step === search.steps) go(1);
    timer = setInterval(
      () => (tree.step < search.steps && play.isConnected ? go(tree.step + 1) : pause()),
      MILLISECONDS_A_STEP,
    );
  });
  const pause = () => {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
  };

  const rows =
    searches.length > 1 &&
    searches.map(({ row }, index) => {
      const name = `Row ${index + 1}${row.language ? ` · ${row.language}` : ""}`;
      return button(name, () => onRow(index), { "aria-pressed": String(index === rowIndex) });
    });
  const element = card(
    "beams",
    "Beams, by group",
    "solid: returned · dashed: dropped · ■ ended · ◆ diversity penalty",
    rows && h("div", { class: "dp-bar" }, rows),
    tree.element,
    h(
      "div",
      { class: "dp-bar dp-scrubber" },
      play,
      slider,
      position,
      search.setting("num_beams") > 1 && h("label", {}, runnersUp, " Runners-up"),
      button("−", () => tree.zoom(0.8), { "aria-label": "Zoom out" }),
      button("+", () => tree.zoom(1.25), { "aria-label": "Zoom in" }),
    ),
  );
  return {
    element,
    update(selected, step) {
      slider.value = Math.min(step, search.steps);
      position.textContent = `step ${slider.value} of ${search.steps}`;
      tree.update(selected, slider.valueAsNumber);
    },
  };
}
