// One prompt under every truncation policy.

import { button, card, h, note, table } from "./dom.js";
import { fixed, spelled } from "./words.js";

export function policiesCard({ outcomes, drift, same_favourite: agreed }, onOpen, onClose) {
  const mean = drift.reduce((sum, each) => sum + each, 0) / drift.length;
  const rows = outcomes.map((outcome) => {
    if (outcome.error) return [outcome.policy, h("span", { class: "dp-aside" }, outcome.error), "", "", ""];
    return [
      button(outcome.policy, () => onOpen(outcome.run_id), { title: "Open this run" }),
      h("span", { dir: "auto" }, spelled(outcome.text).replaceAll("·", " ")),
      `${outcome.prompt_tokens_seen} of ${outcome.prompt_tokens}`,
      `${fixed(outcome.seconds)} s`,
      outcome.policy === "evict" && drift.length > 0 ? fixed(mean, 3) : "",
    ];
  });
  return card(
    "policies",
    "Policies compared",
    button("Close", onClose),
    table(["Policy", "Output", "Prompt tokens seen", "Time", "Drift"], rows),
    drift.length > 0 &&
      note(
        `Drift is the KL divergence from slide's next-token distribution to evict's, along slide's output: ${fixed(mean, 3)} `,
        `nats on average and ${fixed(Math.max(...drift), 3)} at most. They had the same favourite at `,
        `${agreed.filter(Boolean).length} of ${agreed.length} steps.`,
      ),
  );
}
