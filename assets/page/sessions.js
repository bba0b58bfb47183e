// The Sessions tab: the list, its search, importing and exporting.

import { button, card, download, h, note, show } from "../views/dom.js";
import { counted } from "../views/words.js";
import { hear, openSpec, tell } from "./navigation.js";
import { picker, reporting } from "./picker.js";
import { askAsVisitor as ask, hosting } from "./server.js";
import { sessionCard } from "./session.js";

const AT_FIRST = 100;
const JSON_TYPE = "application/json";
let chosen = null;

export const choose = (id) => (chosen = id);

export function mount(root) {
  const library = new Library(root);
  hear("sessions", () => library.refresh()); // told each time that the tab opens, the first included
  return () => {};
}

class Library {
  constructor(root) {
    this.count = AT_FIRST;
    this.asked = 0;
    this.latest = Promise.resolve();
    [this.report, this.list, this.detail] = [h("div", { role: "status" }), h("div"), h("div")];
    this.search = h("input", {
      type: "search",
      "aria-label": "Search the sessions",
      placeholder: "Search notes, prompts, outputs",
      oninput: () => this.refresh(),
    });
    const exportAll = button("Export all", () =>
      this.act(async () => download("sessions.json", await ask({ kind: "export_sessions" }), JSON_TYPE)),
    );
    const importer = picker("Import", ".json", this.report, (file) => this.import(file));
    const listing = card("sessions", "Sessions", [importer, " ", exportAll], this.search, this.list);
    show(root, this.report, h("div", { class: "dp-two-panes" }, listing, this.detail));
  }

  // Does something, shows what it has to say or what went wrong, and lists afresh.
  async act(action) {
    await reporting(this.report, async () => show(this.report, await action()));
    await this.refresh();
  }

  async import(file) {
    const { spec, added, known } = await ask({ kind: "import_file", file });
    if (spec) return openSpec(spec);
    chosen = added.at(-1) ?? chosen;
    show(
      this.report,
      note(`Imported ${counted(added.length, "session")}.`, known > 0 && ` ${known} had no change from what is here.`),
    );
    await this.refresh();
  }

  refresh() {
    const [turn, query] = [++this.asked, this.search.value];
    return reporting(this.report, async () => {
      const found = await ask({ kind: "sessions", query, count: this.count });
      const { notice } = await hosting;
      const id = (found.sessions.find((session) => session.id === chosen) ?? found.sessions[0])?.id;
      const session = id && (await ask({ kind: "session", session: id, query }));
      if (turn !== this.asked) return;
      this.drawList(found, id, [found.quota, notice]);
      show(this.detail, session && sessionCard(session, query, this.actionsOn(session)));
    });
  }

  drawList({ sessions, more, deleted }, shown, notices) {
    const item = ({ id, name, updated, runs }) => {
      const onclick = () => {
        chosen = id;
        this.refresh();
      };
      const when = new Date(updated).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
      return h(
        "button",
        { type: "button", class: "dp-item", "data-session": id, "aria-pressed": String(id === shown), onclick },
        h("strong", { dir: "auto" }, name),
        h("small", {}, `${counted(runs, "run")} · ${when}`),
      );
    };
    const older = () => {
      this.count *= 4;
      this.refresh();
    };
    show(
      this.list,
      h("div", { class: "dp-items" }, sessions.map(item)),
      !sessions.length && note(this.search.value.trim() ? "No session holds those words." : "No runs are saved yet."),
      more && button("Show older ones", older),
      deleted.length > 0 &&
        h(
          "details",
          {},
          h("summary", {}, "Deleted"),
          deleted.map((session) => this.deletedLine(session)),
        ),
      notices.filter(Boolean).map((text) => note(text)),
    );
  }

  deletedLine({ id, name }) {
    const purge = () =>
      confirm(`Remove “${name}” for good? This cannot be undone.`) &&
      this.act(() => ask({ kind: "purge", session: id }));
    return note(name, " ", this.restorer("Restore", id), " ", button("Delete for good", purge));
  }

  restorer(label, id) {
    return button(label, () => this.act(() => ask({ kind: "restore", session: (chosen = id) })));
  }

  actionsOn(session) {
    const { id } = session;
    // In order, so that an export or a copy holds the note that was just typed.
    const on = (kind, fields) =>
      (this.latest = this.latest.catch(() => {}).then(() => ask({ kind, session: id, ...fields })));
    return {
      // The fields are not redrawn, since the visitor may have gone on to type in the next.
      change: (kind, fields) =>
        reporting(this.report, async () => {
          await on(kind, fields);
          show(this.report);
          if (!fields.name) return;
          show(this.list.querySelector(`[data-session="${id}"] strong`), (session.name = fields.name));
          tell("session-changed", { id, name: fields.name });
        }),
      buttons: {
        Duplicate: () => this.act(async () => void (chosen = await on("duplicate"))),
        Export: () => this.act(async () => download(`session-${id}.json`, await on("export_sessions"), JSON_TYPE)),
        "Save as a lesson": () =>
          this.act(async () => {
            const { saved, file } = await on("as_lesson");
            if (file) download("lesson.json", file, JSON_TYPE);
            tell("lessons-changed");
            return saved && note(`It is in the Lessons tab, and in ${saved}.`);
          }),
        Delete: () =>
          this.act(async () => {
            await on("delete");
            tell("session-changed", { id });
            return note(`Deleted “${session.name}”. `, this.restorer("Undo", id));
          }),
      },
    };
  }
}
