// Collections: all of them, one with its documents, sources, usage and restrictions, or one document.

import { link } from "../links.js";
import { restrictionsView } from "../restrictions/list.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { badge, button, empty, heading, linkButton, notice, segments } from "../ui/widgets.js";
import { count, period } from "../ui/words.js";
import { changeCollection, deleteCollection } from "./dialogs.js";
import { documentPage } from "./document.js";
import { documentsPanel } from "./documents.js";
import { listPage } from "./list.js";
import { readableCollections } from "./readable.js";
import { sourcesView } from "./sources.js";
import { uploadArea } from "./uploads.js";
import { usageView } from "./usage.js";

async function documentsView(collection, { prefix }) {
  const writes = session.writes(collection.owner);
  const documents = await documentsPanel(collection, writes, prefix);
  const readsOnly = `This key only reads here. Adding or deleting documents takes a key of ${collection.owner} that writes.`;
  return [writes ? uploadArea(collection, documents.reload) : notice("info", readsOnly), documents.element];
}

async function collectionPage(collection, params) {
  const { id, path, owner, model, threshold, reranker, context, moving, keep_unanswered: kept } = collection;
  const writes = session.writes(owner);
  const views = new Map([["documents", { title: "Documents", draw: documentsView }]]);
  if (writes) views.set("sources", { title: "Sources", draw: sourcesView });
  if (writes) views.set("usage", { title: "Usage", draw: usageView });
  if (session.isAdmin) views.set("restrictions", { title: "Restrictions", draw: restrictionsView });
  const view = views.has(params.view) ? params.view : "documents";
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
    kept && badge(`Keeps unanswered questions for ${period(kept)}`),
  );
  const progress = moving && `Moving from ${moving.from}, which answers until then: ${moving.documents_done} of ${count(collection.documents, "document")} done.`;
  return [
    heading(collection.name, { trail: [["Collections", link("collections")]], about, actions }),
    moving && notice(moving.error ? "warning" : "info", progress, moving.error && ` It keeps trying after this: ${moving.error}`),
    views.size > 1 && segments(views, view, (name) => link("collections", { id, view: name })),
    await views.get(view).draw(collection, params),
  ];
}

export async function collectionsPage({ id, document, ord, ...params }) {
  const collections = await readableCollections();
  if (!id) return listPage(collections);
  const collection = collections.find((it) => it.id === id);
  if (!collection) {
    const text = "It has been deleted, or this key may not read it.";
    return empty("collection", "No such collection", text, linkButton("See all collections", link("collections")));
  }
  return document ? documentPage(collection, document, Number(ord)) : collectionPage(collection, params);
}
