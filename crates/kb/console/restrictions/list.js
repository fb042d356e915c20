// The restrictions of a collection.

import { link } from "../links.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { badge, button, empty, gradually, panel, rowButton, table } from "../ui/widgets.js";
import { editRestriction, liftRestriction, restrictionsOf } from "./dialogs.js";
import { anyOf, existing } from "./readers.js";

export async function restrictionsView(collection) {
  const restrictions = await restrictionsOf(collection);
  const add = button("Restrict documents", () => editRestriction(collection), "primary");
  if (!restrictions.length) {
    const text = "Everyone who reads this collection reads all its documents, but for any that brought readers of their own. A restriction keeps a folder for some groups, users or scopes.";
    return h("div.card", empty("lock", "No restrictions", text, add));
  }
  const row = (restriction) => {
    const { prefix, covers_nothing: isIdle } = restriction;
    const [name, readers] = [prefix || "Every document", existing(restriction.readers)];
    return [
      h(
        "div.badges",
        h("a.named", { href: link("collections", { id: collection.id, prefix }) }, icon("lock"), h("bdi.prefix", name)),
        isIdle && badge("Covers no document", "warning"),
      ),
      readers.length ? ["whoever is ", anyOf(readers)] : "admin keys alone",
      h(
        "div.actions",
        rowButton("Change", name, () => editRestriction(collection, restriction)),
        rowButton("Lift", name, () => liftRestriction(collection, restriction), "risky"),
      ),
    ];
  };
  const about = "To anyone else, these documents do not exist. Where several cover a document, a reader must meet them all.";
  return panel("Restrictions", { about, actions: add }, gradually(restrictions, (shown) => table(["Names that start with", "Only for", ".tools"], shown.map(row))));
}
