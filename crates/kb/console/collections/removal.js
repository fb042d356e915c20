// Deletes the documents that have a prefix or pass a filter, once their names have been shown.

import { call, collectionRoute } from "../api.js";
import { session } from "../session.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { checkbox, field, notice } from "../ui/widgets.js";
import { count, number } from "../ui/words.js";

const remove = ({ id }, query) => call("DELETE", collectionRoute(id, "/documents"), { query });
const dryRun = (collection, which) => remove(collection, { ...which, dry_run: true });

function confirm(collection, which, listed, done, hasChanged = false) {
  const { documents, names } = listed;
  const submit = async () => {
    // The list may have been on show for long, and what has come since must not go unseen.
    const now = await dryRun(collection, which);
    return now.documents && JSON.stringify(now) !== JSON.stringify(listed) ? now : remove(collection, which);
  };
  const content = [
    hasChanged && notice("warning", "Nothing was deleted, since other documents match now. These are the ones."),
    h("ul.names", { tabindex: 0, "aria-label": "What would go" }, names.map((name) => h("li", h("bdi", name)))),
    documents > names.length && h("p", `And ${number(documents - names.length)} more.`),
    h("p", "What you delete leaves every search at once, and the service's own files within an hour. Backups and Postgres keep it for longer."),
  ];
  ask(`Delete ${count(documents, "document")}?`, content, {
    label: `Delete ${count(documents, "document")}`,
    kind: "danger",
    submit,
    done: (result) => (result.dry_run ? confirm(collection, which, result, done, true) : done(`Deleted ${count(result.documents, "document")}.`)),
  });
}

/** `done` is given a sentence on what went. */
export function deleteMany(collection, start, done) {
  const prefix = h("input", { value: start, placeholder: "hr/2019/", spellcheck: "false" });
  const filter = h("input.code", { placeholder: '{"customer": "initech"}', spellcheck: "false" });
  // Offered whether or not there are any, which is not this key's to know.
  const hidden = h("input", { type: "checkbox" });
  const submit = async () => {
    const which = { prefix: prefix.value || null, filter: filter.value.trim() || null, hidden: hidden.checked };
    if (!which.prefix && !which.filter) throw new Error("Give the start of the names, a metadata filter, or both.");
    if (which.hidden && which.filter) throw new Error("Only an admin key can filter documents that this key may not read.");
    const listed = await dryRun(collection, which);
    if (!listed.documents) throw new Error("No document matches.");
    return [which, listed];
  };
  const content = [
    field("Names that start with", prefix, "Letter case counts. End a folder with a slash: hr also matches hr2/a.md."),
    field("Metadata filter", filter, "As in a search. If you give both, a document must match both."),
    !session.isAdmin && checkbox("Also any that this key may not read", hidden),
  ];
  ask("Delete many documents", content, { label: "Show what would go", submit, done: (result) => confirm(collection, ...result, done) });
}
