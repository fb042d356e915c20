// Who can read a collection.

import { collectionRoute, get } from "../api.js";
import { link } from "../links.js";
import { restrictionsOf } from "../restrictions/dialogs.js";
import { h } from "../ui/dom.js";
import { button, gradually, linkButton, notice, panel, table } from "../ui/widgets.js";
import { count } from "../ui/words.js";
import { newKey } from "./dialogs.js";
import { keyTable } from "./keys.js";

export function identityOf({ subject, group, peer, issuer }) {
  const kind = subject ? "Subject" : group ? "Group" : "Client certificate";
  return { name: subject ?? group ?? peer, kind: peer ? kind : `${kind}, from ${issuer ?? "any issuer"}` };
}

export function peoplePanel(members, bindings) {
  const bound = (binding) => [identityOf(binding).name, identityOf(binding).kind, binding.scope];
  const rows = [...members.map(({ user, project }) => [user, "Member", project]), ...bindings.map(bound)];
  return rows.length > 0 && panel("Members and identities", {}, gradually(rows, (shown) => table(["Name", "Kind", "Scope"], shown)));
}

export async function readersView({ id, name, owner }) {
  const [{ places, keys, members, bindings }, restrictions] = await Promise.all([get(collectionRoute(id, "/readers")), restrictionsOf({ id })]);
  const narrowing = h("a", { href: link("collections", { id, view: "restrictions" }) }, count(restrictions.length, "restriction"));
  const place = (path) => h("a.badge.neutral", { href: link("access", { place: path }) }, path);
  const summary = `Read from ${count(places.length, "scope")} and by ${count(keys.length, "key")}, besides the admin key.`;
  const asUsed = keys.map((key) => ({ ...key, write: key.writes_it }));
  return [
    h(
      "div.heading",
      h("div", h("h2.large", h("bdi", name)), h("p.muted", summary)),
      h("div.actions", linkButton("Open the collection", link("collections", { id }))),
    ),
    restrictions.length > 0 && notice("info", "Not all of them may read every document: the collection has ", narrowing, ". A document's page says who can read it."),
    panel("Scopes", { about: `${owner}, where it belongs, and all below.` }, gradually(places, (shown) => h("p.badges.padded", shown.map(place)))),
    panel(
      "Keys",
      { actions: button("Make a key for it", () => newKey(owner)) },
      keys.length ? keyTable(asUsed) : h("p.muted.padded", "No key reads it yet."),
    ),
    peoplePanel(members, bindings),
  ];
}
