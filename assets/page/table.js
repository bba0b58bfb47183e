// An editable list of records. Its value is their JSON.

import { button, h, show } from "../views/dom.js";

export function mount(root, { props, trigger, options: { columns, noun } }) {
  let records = [];
  let sent = null;
  const send = () => {
    props.value = sent = JSON.stringify(records);
    trigger("input");
  };
  const rearrange = (changed) => {
    records = changed;
    draw();
    send();
  };
  const field = (record, index, [name, label]) => {
    const box = h(
      "textarea",
      { rows: 1, dir: "auto", "data-field": name, "aria-label": `${label} of ${noun} ${index + 1}` },
      record[name],
    );
    box.addEventListener("input", (event) => {
      event.stopPropagation();
      record[name] = box.value;
      send();
    });
    return h("label", {}, label, box);
  };
  const draw = () => {
    const forms = records.map((record, index) => {
      const remove = button("×", () => rearrange(records.toSpliced(index, 1)), {
        "aria-label": `Remove ${noun} ${index + 1}`,
      });
      return h(
        "div",
        { class: "dp-record" },
        h(
          "div",
          {},
          Object.entries(columns).map((column) => field(record, index, column)),
        ),
        remove,
      );
    });
    show(
      root,
      forms,
      button(`Add ${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`, () => rearrange([...records, {}])),
    );
  };
  return (value) => {
    if (value === sent) return;
    sent = value;
    records = JSON.parse(value);
    draw();
  };
}
