// Reading a feed: an append-only string of JSON lines, each a kind and its data.

import { h } from "../views/dom.js";

export class FeedReader {
  opening = "";
  offset = 0;

  // The lines that are new since the last call. A feed with another first line is a new one.
  read(feed) {
    if (!this.opening || !feed.startsWith(this.opening)) {
      this.opening = feed.slice(0, feed.indexOf("\n") + 1);
      this.offset = 0;
    }
    const lines = feed.slice(this.offset).split("\n").filter(Boolean);
    this.offset = feed.length;
    const hasTrace = lines.some((line) => line.startsWith('["trace"'));
    return lines.filter((line) => !(hasTrace && /^\["(started|step)"/.test(line))).map((line) => JSON.parse(line));
  }
}

export function progress({ message, done, total }) {
  return [message, h("progress", { "aria-label": message, ...(total ? { value: done, max: total } : {}) })];
}

export function alertCard(...children) {
  return h("div", { class: "dp-card dp-finding dp-serious dp-error", role: "alert" }, children);
}
