// Access: the tree, the readers of each collection, and the keys.

import { get } from "../api.js";
import { readableCollections } from "../collections/readable.js";
import { link } from "../links.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { button, empty, heading, segments } from "../ui/widgets.js";
import { depthOf, nameOf, originOf } from "../ui/words.js";
import { addPlace, newKey } from "./dialogs.js";
import { keyTable } from "./keys.js";
import { placeView } from "./place.js";
import { readersView } from "./readers.js";

/** A list to choose from, beside what is chosen. */
const split = (label, items, detail) =>
  h("div.split", h("nav.card.chooser", { "aria-label": label }, h("ul", items)), h("div.stack", detail));

const choice = (href, isChosen, wasLinked, ...content) =>
  h("a", { href, "aria-current": isChosen && "true", "data-start": isChosen && wasLinked }, content);

async function treeView({ place: wanted }) {
  const { governed, isAdmin } = session;
  if (!governed.length) {
    const text = isAdmin
      ? "Start with an organisation. Teams go below it, and projects below those."
      : "This personal key is in no project. Ask an administrator to add you to one.";
    return h("div.card", empty("place", "No scopes yet", text, isAdmin && button("Add an organisation", () => addPlace(""), "primary")));
  }
  const chosen = governed.find((place) => place.path === wanted) ?? governed[0];
  const item = (place) => {
    const { path, default: inForce } = place;
    const name = h("bdi", nameOf(path));
    const names = inForce?.collections.map(nameOf).join(", ") || "no retrieval";
    const summary = h("span.aside", inForce ? `${names} · ${originOf(inForce.origin, path)}` : "No default");
    const content = place.governed ? choice(link("access", { place: path }), place === chosen, Boolean(wanted), name, summary) : h("span.above", name);
    return h("li", { "--depth": depthOf(path), "aria-level": depthOf(path) + 1 }, content);
  };
  return split("The tree", session.me.places.map(item), await placeView(chosen, await readableCollections()));
}

async function collectionsView({ id }) {
  const collections = await readableCollections();
  if (!collections.length) {
    return h("div.card", empty("collection", "No collections yet", ["Make one under ", h("a", { href: link("collections") }, "Collections"), ", and its readers show here."]));
  }
  const chosen = collections.find((it) => it.id === id) ?? collections[0];
  const item = (it) =>
    h("li", choice(link("access", { view: "readers", id: it.id }), it === chosen, Boolean(id), h("bdi", it.name), h("span.aside", it.owner)));
  return split("Collections", collections.map(item), await readersView(chosen));
}

async function keysView() {
  const keys = await get("keys");
  const none = () => empty("key", "No keys yet", "Make one for each application or person that calls the gateway.", button("Make the first key", () => newKey()));
  return h("div.card", keys.length ? keyTable(keys.reverse()) : none());
}

const VIEWS = new Map([
  ["tree", { title: "The tree", draw: treeView }],
  ["readers", { title: "Readers", draw: collectionsView }],
  ["keys", { title: "Keys", draw: keysView }],
]);

export async function accessPage(params) {
  const about = "A key reads the collections of its own scope, and of the scopes above it.";
  if (!session.isAdmin) {
    return [heading("Access", { about: `${about} Other scopes, keys and readers take the admin key.` }), await treeView(params)];
  }
  const view = VIEWS.has(params.view) ? params.view : "tree";
  const actions = [button("Add a scope", () => addPlace("")), button("New key", () => newKey(params.place), "primary")];
  return [
    heading("Access", { about, actions }),
    segments(VIEWS, view, (name) => link("access", { view: name })),
    await VIEWS.get(view).draw(params),
  ];
}
