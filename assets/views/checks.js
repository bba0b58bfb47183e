// What transformers' generate() returned, beside our own results. The findings give the likely cause.

import { card, h, note, table } from "./dom.js";
import { chip, token, tokenLine, unitsOf } from "./tokens.js";
import { fixed } from "./words.js";

export function checkCards(searches) {
  const { checks } = searches[0].trace;
  return checks
    .filter(({ cannot }) => !cannot)
    .map((check) => {
      const same = !check.failure && check.rows.every(({ cause }) => !cause);
      const verdict = same
        ? chip("same", "✓ the same ids")
        : chip("violation", check.failure ? "✗ failed" : "≠ differs");
      const rows = check.rows.map((row, index) => [
        searches.length > 1 && h("h3", {}, `Row ${index + 1}`),
        !same && table(["The playground", check.name], pairs(searches[index], row.sequences)),
      ]);
      return card(
        "check",
        `Checked against ${check.name}`,
        verdict,
        check.failure ? failed(check.failure) : same ? null : rows,
      );
    });
}

function failed({ message, step, prefix }) {
  const written = prefix && h("span", { class: "dp-token" }, prefix);
  return [step !== null && tokenLine(written, " ", chip("violation", `✗ step ${step + 1}`)), note(message)];
}

function pairs(search, sequences) {
  const { results } = search.row;
  const ours = search.setting("num_beams") > 1 ? results : results.toSorted((a, b) => a.lane - b.lane);
  return Array.from({ length: Math.max(ours.length, sequences.length) }, (_, rank) => {
    const differsAt = sequences[rank]?.differs_at;
    return [ours[rank], sequences[rank]].map((sequence) =>
      sequence ? line(search, sequence, differsAt) : note("none"),
    );
  });
}

function line(search, { ids, pieces, score, violations }, differsAt) {
  const spelledOut = pieces.map((piece, place) => (piece === "" ? search.label(ids[place]) : piece));
  const tokens = unitsOf(spelledOut).map((unit) => {
    const has = (place) => place !== null && unit.first <= place && place <= unit.last;
    return token(unit, ids, {
      class: has(differsAt) ? "dp-first-difference" : "",
      "data-mark": violations.some(has) && "violation",
    });
  });
  return tokenLine(tokens.length ? tokens : "(empty)", " ", score !== null && chip("ending", fixed(score, 3)));
}
