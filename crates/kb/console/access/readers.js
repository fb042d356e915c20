// Who can read a collection.

import { collectionRoute, get } from "../api.js";
import { link } from "../links.js";
import { h } from "../ui/dom.js";
import { button, gradually, linkButton, panel, table } from "../ui/widgets.js";
import { count } from "../ui/words.js";
import { newKey } from "./dialogs.js";
import { keyTable } from "./keys.js";

export function peoplePanel(members, bindings) {
  const bound = ({ subject, group, peer, issuer, scope }) => {
    const kind = subject ? "Subject" : group ? "Group" : "Client certificate";
    return [subject ?? group ?? peer, peer ? kind : `${kind}, from ${issuer ?? "any issuer"}`, scope];
  };
  const rows = [...members.map(({ user, project }) => [user, "Member", project]), ...bindings.map(bound)];
  return rows.length > 0 && panel("Members and identities", {}, gradually(rows, (shown) => table(["Name", "Kind", "Scope"], shown)));
}

export async function readersView({ id, name, owner }) {
  const { places, keys, members, bindings } = await get(collectionRoute(id, "/readers"));
  const place = (path) => h("a.badge.neutral", { href: link("access", { place: path }) }, path);
  const summary = `Read from ${count(places.length, "scope")} and by ${count(keys.length, "key")}, besides the admin key.`;
  const asUsed = keys.map((key) => ({ ...key, write: key.writes_it }));
  return [
    h(
      "div.heading",
      h("div", h("h2.large", h("bdi", name)), h("p.muted", summary)),
      h("div.actions", linkButton("Open the collection", link("collections", { id }))),
    ),
    panel("Scopes", { about: `${owner}, where it belongs, and all below.` }, gradually(places, (shown) => h("p.badges.padded", shown.map(place)))),
    panel(
      "Keys",
      { actions: button("Make a key for it", () => newKey(owner)) },
      keys.length ? keyTable(asUsed) : h("p.muted.padded", "No key reads it yet."),
    ),
    peoplePanel(members, bindings),
  ];
}
