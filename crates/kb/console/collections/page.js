// Collections: all of them, one with its documents, or one document.

import { link } from "../links.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { badge, button, empty, heading, linkButton, notice } from "../ui/widgets.js";
import { count } from "../ui/words.js";
import { changeCollection, deleteCollection } from "./dialogs.js";
import { documentPage } from "./document.js";
import { documentsPanel } from "./documents.js";
import { listPage } from "./list.js";
import { readableCollections } from "./readable.js";
import { uploadArea } from "./uploads.js";

async function collectionPage(collection) {
  const { id, path, owner, model, threshold, reranker, context, moving } = collection;
  const writes = session.writes(owner);
  const documents = await documentsPanel(collection, writes);
  const from = session.governed.find((place) => `${place.path}/`.startsWith(`${owner}/`));
  const actions = [
    linkButton("Try a question", link("try", { place: from.path, collection: path })),
    session.isAdmin && linkButton("Who can read it", link("access", { view: "readers", id })),
    writes && button("Settings", () => changeCollection(collection)),
    writes && button("Delete", () => deleteCollection(collection), "risky"),
  ];
  const about = h(
    "span.badges",
    `Belongs to ${owner}`,
    badge(model),
    badge(threshold == null ? "No threshold" : `Threshold ${threshold}`),
    reranker && badge(`Reranked by ${reranker}`),
    context && badge(`Context of ${count(context, "character")}`),
  );
  const progress = moving && `Moving from ${moving.from}, which answers until then: ${moving.documents_done} of ${count(collection.documents, "document")} done.`;
  return [
    heading(collection.name, { trail: [["Collections", link("collections")]], about, actions }),
    moving && notice(moving.error ? "warning" : "info", progress, moving.error && ` It keeps trying after this: ${moving.error}`),
    writes ? uploadArea(collection, documents.reload) : notice("info", `This key only reads here. Adding or deleting documents takes a key of ${owner} that writes.`),
    documents.element,
  ];
}

export async function collectionsPage({ id, document, ord }) {
  const collections = await readableCollections();
  if (!id) return listPage(collections);
  const collection = collections.find((it) => it.id === id);
  if (!collection) {
    const text = "It has been deleted, or this key may not read it.";
    return empty("collection", "No such collection", text, linkButton("See all collections", link("collections")));
  }
  return document ? documentPage(collection, document, Number(ord)) : collectionPage(collection);
}
