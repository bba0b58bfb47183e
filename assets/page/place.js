// Which session the next run joins. Its value tells the server that, and who is asking.

import { button, h, note, show } from "../views/dom.js";
import { hear, showTab } from "./navigation.js";
import { hosting, visitor } from "./server.js";
import { choose } from "./sessions.js";

export function mount(root, { props }) {
  const line = h("div");
  let current = null;
  const join = (session) => {
    current = session;
    props.value = JSON.stringify({ visitor, session: session?.id ?? "" });
    const list = () => {
      choose(session.id);
      showTab("sessions");
    };
    const name = session && h("button", { type: "button", class: "dp-link", dir: "auto", onclick: list }, session.name);
    show(
      line,
      session
        ? note(
            "Session: ",
            name,
            " ",
            button("New session", () => join(null)),
          )
        : note("The next run begins a new session."),
    );
  };
  hear("session", join);
  hear("session-changed", ({ id, name }) => id === current?.id && join(name ? { id, name } : null));
  join(null);
  hosting.then(({ notice }) => show(root, line, notice && h("p", { class: "dp-note dp-notice" }, notice)));
  return () => {};
}
