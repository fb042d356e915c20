// Who can read one document, and why.

import { identityOf } from "../access/readers.js";
import { collectionRoute, get } from "../api.js";
import { link } from "../links.js";
import { fill, h } from "../ui/dom.js";
import { badge, button, gradually, panel, rowButton, table } from "../ui/widgets.js";
import { holderOf, keyName, number } from "../ui/words.js";
import { editRestriction } from "./dialogs.js";
import { anyOf, covered, described, existing, joined, parts } from "./readers.js";

const VERDICTS = [
  { label: "Yes", kind: "accent", counted: "can" },
  { label: "Depends", kind: "warning", counted: "may, depending on who signs in" },
  { label: "No", kind: "neutral", counted: "cannot" },
];
const [YES, DEPENDS, NO] = VERDICTS;
/** A list of this many is read at a glance, so it starts open and needs no search. */
const FEW = 8;

/** Reading the collection is the first rule, so the API's conditions are numbered from 2. */
const ruleNumber = (at) => at + 2;

function account(collection, conditions) {
  const inScope = described(`scope:${collection.owner}`);
  const all = h("a", { href: link("access", { view: "readers", id: collection.id }) }, "the collection's readers");
  if (!conditions.length) return h("p", "Nothing restricts it. Admin keys can read it, and so can all ", all, ": whoever is ", inScope, ".");
  const rule = (place, what, origin, action) => h("li", h("span.rank", place), h("div", h("p", what), h("p.muted.small", origin)), action);
  const condition = ({ prefix, readers }, at) =>
    rule(
      ruleNumber(at),
      readers.length ? ["Is ", anyOf(readers), "."] : "Is on a list that has nobody on it.",
      prefix === null ? "The document's own readers, which were stored with it." : ["The restriction on ", covered(prefix), "."],
      prefix !== null && rowButton("Change", prefix || "Every document", () => editRestriction(collection, { prefix, readers })),
    );
  const answer = conditions.every((it) => it.readers.length)
    ? `Admin keys can read it. To anyone else it does not exist, unless they meet ${conditions.length > 1 ? `all ${conditions.length + 1}` : "both"} of these rules:`
    : "Only admin keys can read it, since nobody can meet every one of these rules:";
  const first = rule(1, ["Is ", inScope, "."], ["That makes them one of ", all, ". A scope includes those below it."]);
  return [h("p", answer), h("ol.rules", first, conditions.map(condition))];
}

/** A key has no names but its own. Someone who signs in may have groups and scopes besides those of one binding. */
function couldMeet({ readers }, { subject }) {
  return readers.some((reader) => !(subject && parts(reader).kind === "user"));
}

function judgement(who, conditions, isBinding) {
  if (who.admin) return [YES, "An admin key reads everything."];
  if (!conditions.length) return [YES, "Reads the collection."];
  if (who.reads) return [YES, ["Is ", joined([...new Set(who.met_by)].map(described), ", and "), "."]];
  const unmet = conditions.map((it, at) => ({ ...it, number: ruleNumber(at) })).filter((_, at) => !who.met_by[at]);
  const beyond = unmet.filter((it) => !isBinding || !couldMeet(it, who));
  const named = (list) => `${list.length > 1 ? "rules" : "rule"} ${new Intl.ListFormat("en").format(list.map((it) => String(it.number)))}`;
  return beyond.length ? [NO, `Does not meet ${named(beyond)}.`] : [DEPENDS, `Only someone who also meets ${named(unmet)}.`];
}

function callers({ keys, members, bindings }, conditions) {
  const entry = (name, kind, who, isBinding) => {
    const [verdict, why] = judgement(who, conditions, isBinding);
    return { name, kind, verdict, why };
  };
  const all = [
    ...members.map((it) => entry(it.user, `Member of ${it.project}`, it)),
    ...bindings.map((it) => entry(identityOf(it).name, `${identityOf(it).kind}, bound to ${it.scope}`, it, true)),
    ...keys.map((it) => entry(keyName(it), `Key of ${holderOf(it)}`, it)),
  ];
  return VERDICTS.flatMap((verdict) => all.filter((it) => it.verdict === verdict));
}

function callersList(all, isRestricted) {
  const row = ({ name, kind, verdict, why }) => [h("div", h("bdi", name), h("div.muted.small", kind)), badge(verdict.label, verdict.kind), why];
  const list = h("div");
  const show = (wanted) => {
    const found = all.filter(({ name, kind }) => `${name} ${kind}`.toLowerCase().includes(wanted.trim().toLowerCase()));
    const draw = (shown) => table(["Who", "Reads it.when", "Why"], shown.map(row));
    return fill(list, found.length ? gradually(found, draw, 25) : h("p.muted.padded", "No key, member or identity of this name reads the collection."));
  };
  const search = h("input", { type: "search", placeholder: "Find a key, member or identity…", "aria-label": "Find", oninput: () => show(search.value) });
  const counts = VERDICTS.map((verdict) => [all.filter((it) => it.verdict === verdict).length, verdict.counted]).filter(([many]) => many);
  return h(
    "details.callers",
    { open: isRestricted && all.length <= FEW },
    h("summary", h("strong", "Keys, members and identities"), h("span.muted.small", counts.map(([many, what]) => `${number(many)} ${what}`).join(" · "))),
    all.length > FEW && h("div.padded", search),
    show(""),
    isRestricted && h("p.muted.small.padded", "A member is judged by their personal key, which has no groups. A chat UI that forwards its users reads as each user, not as its key."),
  );
}

export async function whyPanel(collection, name) {
  const found = await get(collectionRoute(collection.id, "/document/readers"), { name });
  const conditions = found.conditions.map(({ prefix, readers }) => ({ prefix, readers: existing(readers) }));
  const all = callers(found, conditions);
  const restrict = !conditions.length && button("Restrict it", () => editRestriction(collection, { prefix: name }));
  return panel(
    "Who can read this document, and why?",
    { actions: restrict },
    h("div.stack.padded", account(collection, conditions)),
    all.length ? callersList(all, conditions.length > 0) : h("p.callers.muted.padded", "No key, member or identity reads the collection yet."),
  );
}
