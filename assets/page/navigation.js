// How one part of the page sends the visitor to another.

export function showTab(name) {
  document.querySelector(`[role=tab][data-tab-id=${name}]`).click();
}

export function tell(name, detail) {
  dispatchEvent(new CustomEvent(`dp-${name}`, { detail }));
}

export function hear(name, listener) {
  addEventListener(`dp-${name}`, ({ detail }) => listener(detail));
}

export function openRun(id) {
  tell("open", id);
  showTab("explore");
}

export function openSpec(spec) {
  tell("fill", JSON.stringify(spec));
  showTab("explore");
}

// Once the run in the address, if there is one, has filled the controls.
export function afterLoading(listener) {
  if (document.body.dataset.loaded) listener();
  else hear("loaded", listener);
}
