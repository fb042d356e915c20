// A collection's documents, a page at a time.

import { collectionRoute, get } from "../api.js";
import { link } from "../links.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { pagedByName } from "../ui/paged.js";
import { badge, button, empty, iconButton, notice, panel, table } from "../ui/widgets.js";
import { count, date, number } from "../ui/words.js";
import { deleteDocument } from "./dialogs.js";
import { deleteMany } from "./removal.js";

export const documentLink = ({ id }, name) => h("a.named", { href: link("collections", { id, document: name }) }, icon("document"), h("bdi", name));

export const restrictedMark = () => badge([icon("lock"), "Restricted"], "warning");

/** `start` is what the names must start with at first. */
export async function documentsPanel(collection, writes, start) {
  const { id, project } = collection;
  const size = h("span");
  const outcome = h("div.slot.padded", { role: "status" });
  const prefix = h("input", { type: "search", value: start, placeholder: "Name starts with…", "aria-label": "Name starts with", oninput: () => list.load(prefix.value) });

  async function afterDeleting(message) {
    await reload();
    fill(outcome, message && notice("info", message));
    list.focus();
  }

  const many = writes && button("Delete many", () => deleteMany(collection, prefix.value, afterDeleting), "risky");
  const row = (document) => [
    h("div.badges", documentLink(collection, document.name), document.restricted && restrictedMark()),
    number(document.passages),
    h("span.muted", date(document.updated)),
    writes && iconButton("trash", `Delete ${document.name}`, () => deleteDocument(collection, document, () => afterDeleting())),
  ];

  function nothing() {
    if (prefix.value) return empty("search", "No document has such a name", "A name begins with its folder, and letter case counts.");
    const command = h("code", "llmgw-kb ingest");
    return empty("document", "No documents yet", writes ? ["Drop files above. For a large drive, use ", command, "."] : "Whoever writes this collection can add some.");
  }

  const list = pagedByName(
    (from, limit) => get(collectionRoute(id, "/documents"), { from, limit }, project),
    (shown) => (shown.length ? table(["Name", "Passages.number", "Updated.when", ".tools"], shown.map(row)) : nothing()),
  );

  function showSize({ documents, passages }) {
    fill(size, `${count(documents, "document")}, cut into ${count(passages, "passage")}`);
    prefix.hidden = !documents && !prefix.value;
  }

  // If the service fails, the list says so.
  const reload = () => Promise.all([list.load(prefix.value), get(collectionRoute(id), {}, project).then(showSize, () => fill(size))]);

  showSize(collection);
  await list.load(prefix.value);
  return { element: panel("Documents", { about: size, actions: [prefix, many] }, outcome, list.element), reload };
}
