// The list of collections.

import { link } from "../links.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { badge, button, empty, gradually, heading, table } from "../ui/widgets.js";
import { number } from "../ui/words.js";
import { newCollection } from "./dialogs.js";

const COLUMNS = ["Collection", "Belongs to", "Documents.number", "Passages.number", "Embedding model"];

const row = (it) => [
  h("a.named", { href: link("collections", { id: it.id }) }, icon("collection"), h("bdi", it.name)),
  it.owner,
  number(it.documents),
  number(it.passages),
  h("span.muted", it.model, " ", it.moving && badge("Moving", "warning")),
];

export function listPage(collections) {
  const mayMake = session.isAdmin || session.me.key.write;
  const make = mayMake && button("New collection", () => newCollection(collections), "primary");
  const about = "A collection is read from the scope that it belongs to, and from every scope below.";
  if (!collections.length) {
    const text = mayMake ? "Make one, and drop your documents into it." : "This key reads none. Ask an administrator for one at its scope, or above it.";
    return [heading("Collections", { about }), h("div.card", empty("collection", "No collections yet", text, make))];
  }
  return [
    heading("Collections", { about, actions: make }),
    h("div.card", gradually(collections, (shown) => table(COLUMNS, shown.map(row)))),
  ];
}
