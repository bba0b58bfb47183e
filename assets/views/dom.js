// Building elements. Text only ever becomes a text node or an attribute, so it cannot run.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null && value !== false) element.setAttribute(name, value);
  }
  return show(element, children);
}

export function show(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", class: "dp-button", onclick, ...attributes }, label);
}

export function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

export function note(...children) {
  return h("p", { class: "dp-note" }, children);
}

export function card(name, title, aside, ...children) {
  const head = h("header", {}, h("h2", {}, title), h("span", { class: "dp-aside" }, aside));
  return h("section", { class: "dp-card", "data-card": name }, head, children);
}

export function table(headings, rows) {
  const cells = (tag, row) =>
    h(
      "tr",
      {},
      row.map((cell) => h(tag, {}, cell)),
    );
  const body = h(
    "tbody",
    {},
    rows.map((row) => cells("td", row)),
  );
  return h("div", { class: "dp-table", tabindex: 0 }, h("table", {}, h("thead", {}, cells("th", headings)), body));
}

// A table that shows its first rows, and more on request.
export function longTable(headings, items, rowOf, shown = 12) {
  const box = h("div");
  const draw = (count) => {
    const more =
      items.length > count && button(`Show more of ${items.length.toLocaleString("en")}`, () => draw(count * 10));
    show(box, table(headings, items.slice(0, count).map(rowOf)), more);
  };
  draw(shown);
  return box;
}
