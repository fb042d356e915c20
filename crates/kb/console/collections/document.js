// One document, as it was cut into passages.

import { collectionRoute, get } from "../api.js";
import { go, link } from "../links.js";
import { whyPanel } from "../restrictions/why.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { passageText, whereIn } from "../ui/passage.js";
import { button, empty, gradually, heading, linkButton, notice, panel } from "../ui/widgets.js";
import { count, date } from "../ui/words.js";
import { deleteDocument } from "./dialogs.js";
import { restrictedMark } from "./documents.js";

/** A link to a passage far down shows this many before it. */
const LEAD = 50;

function metadataPanel(metadata) {
  const entry = ([name, value]) => h("div", h("dt", name), h("dd", h("code", JSON.stringify(value))));
  const entries = Object.entries(metadata);
  return entries.length > 0 && panel("Metadata", { about: "What a metadata filter can ask for." }, h("dl.facts.padded", entries.map(entry)));
}

/** `ord` is the passage to start at, if it is a number. */
export async function documentPage(collection, name, ord) {
  const { id, project } = collection;
  const back = link("collections", { id });
  const [about] = await get(collectionRoute(id, "/documents"), { from: name, limit: 1 }, project);
  if (about?.name !== name) {
    return empty("document", "No such document", `It has been deleted or renamed${session.isAdmin ? "" : ", or this key may not read it"}.`, linkButton("See the collection", back));
  }
  const [passages, why] = await Promise.all([get(collectionRoute(id, "/document"), { name }, project), session.isAdmin && whyPanel(collection, name)]);
  const isWanted = (passage) => passage.ord === ord;
  const item = (passage) =>
    h(
      "li.hit",
      isWanted(passage) ? { "data-start": true, tabindex: -1, "aria-current": "true" } : {},
      h("header", h("strong.small", whereIn(passage)), h("span.muted.small", count([...passage.text].length, "character"))),
      passageText(passage),
    );
  const skipped = Math.max(0, passages.findIndex(isWanted) - LEAD);
  return [
    heading(name, {
      trail: [["Collections", link("collections")], [collection.name, back]],
      about: h("span.badges", `Updated ${date(about.updated)}`, about.restricted && restrictedMark()),
      actions: session.writes(collection.owner) && button("Delete", () => deleteDocument(collection, about, () => go(back)), "risky"),
    }),
    ord >= passages.length && notice("warning", `This document no longer has a passage #${ord}.`),
    why || (about.restricted && notice("info", "This key may read it, but others who read the collection may not. An admin key shows who can, and why.")),
    metadataPanel(about.metadata),
    panel(
      count(passages.length, "passage"),
      {
        about: "Each stays under one heading and on one page, and is searched and cited as a whole.",
        actions: skipped > 0 && linkButton("Show from the start", link("collections", { id, document: name })),
      },
      gradually(passages.slice(skipped), (shown) => h("ol.hits", shown.map(item))),
    ),
  ];
}
