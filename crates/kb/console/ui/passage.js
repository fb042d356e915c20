// A passage as it is stored, with the question's words marked.

import { h } from "./dom.js";

/** The text from code point `from` to `to`. */
function marked(letters, marks, from, to) {
  const parts = [];
  for (const [start, end] of marks.filter(([start]) => start >= from && start < to)) {
    parts.push(letters.slice(from, start).join(""), h("mark", letters.slice(start, end).join("")));
    from = end;
  }
  return [parts, letters.slice(from, to).join("")];
}

export function passageText({ text, headings, marks = [] }) {
  const letters = [...text];
  const body = (from) => h("p.text", { dir: "auto" }, marked(letters, marks, from, letters.length));
  if (!headings?.length) return h("div.passage", body(0));
  // The text starts with as much of its heading path as fitted.
  const path = headings.join(" > ");
  const first = text.split("\n", 1)[0];
  const lead = first && path.endsWith(first) ? [...first].length : 0;
  const rest = lead ? path.slice(0, -first.length) : path;
  return h("div.passage", h("p.headings", { dir: "auto" }, rest, marked(letters, marks, 0, lead)), body(lead && lead + 1));
}

export function whereIn({ ord, page, last_page: last }) {
  if (page == null) return `#${ord}`;
  return `#${ord} · ${last ? `pages ${page} to ${last}` : `page ${page}`}`;
}
