// One scope: its default, what it reads, and who is there.

import { get } from "../api.js";
import { link } from "../links.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { badge, button, gradually, linkButton, panel, table } from "../ui/widgets.js";
import { count, depthOf, levelOf, nameOf, number, originOf } from "../ui/words.js";
import { addPlace, newKey, setDefault } from "./dialogs.js";
import { keyTable } from "./keys.js";
import { peoplePanel } from "./readers.js";

const PROJECT_DEPTH = 2;

function defaultPanel(path, reach, asSet) {
  const inForce = reach.default;
  const unreadable = asSet?.collections.filter((it) => !inForce.collections.includes(it)) ?? [];
  const content = inForce
    ? h("p.badges", inForce.collections.map((it) => badge(it, "accent")), !inForce.collections.length && badge("No retrieval"), h("span.muted", originOf(inForce.origin, path)))
    : h("p.muted", "None is set here or above, so such a request goes to the model as it is.");
  const settings =
    inForce?.collections.length > 0 &&
    h(
      "p.badges",
      badge(inForce.when === "related" ? "For related messages" : "For every message"),
      inForce.context && badge(`Context of ${count(inForce.context, "character")}`),
    );
  const change = session.isAdmin && button(inForce ? "Change" : "Set a default", () => setDefault(path, reach, inForce?.origin === path ? asSet?.collections : undefined));
  const leftOut = unreadable.length > 0 && h("p.muted.small", `Left out, as they cannot be read from here: ${unreadable.join(", ")}.`);
  return panel("Default", { about: "Searched when a request names no collection.", actions: change }, h("div.stack.padded", content, settings, leftOut));
}

function readsPanel(reach, collections) {
  const byPath = new Map(collections.map((it) => [it.path, it]));
  const row = (it) => [
    h("a.named", { href: link("collections", { id: it.id }) }, icon("collection"), h("bdi", it.name)),
    it.owner,
    number(it.documents),
  ];
  const read = reach.collections.map((it) => byPath.get(it)).filter(Boolean);
  const content = read.length
    ? gradually(read, (shown) => table(["Collection", "Belongs to", "Documents.number"], shown.map(row)))
    : h("p.muted.padded", "Nothing yet: no collection belongs here or above. See ", h("a", { href: link("collections") }, "Collections"), ".");
  return panel("Reads", {}, content);
}

export async function placeView({ path }, collections) {
  const { isAdmin } = session;
  const lists = ["keys", "members", "bindings", "defaults"].map((route) => (isAdmin ? get(route) : []));
  const [reach, allKeys, members, bindings, defaults] = await Promise.all([get("reach", { place: path }), ...lists]);
  const keys = allKeys.filter((key) => key.scope === path);
  const below = isAdmin && depthOf(path) < PROJECT_DEPTH && button(`Add a ${levelOf(`${path}/`).toLowerCase()}`, () => addPlace(path));
  return [
    h(
      "div.heading",
      h("div", h("h2.large", h("bdi", nameOf(path))), h("p.muted", levelOf(path), depthOf(path) > 0 && ` · ${path}`)),
      h("div.actions", below, linkButton("Ask from here", link("try", { place: path }))),
    ),
    defaultPanel(path, reach, defaults.find((it) => it.target === reach.default?.origin)),
    readsPanel(reach, collections),
    isAdmin && panel("Keys", { actions: button("Make a key here", () => newKey(path)) }, keys.length ? keyTable(keys, { showsHolder: false }) : h("p.muted.padded", "No key belongs to this scope.")),
    peoplePanel(members.filter((it) => it.project === path), bindings.filter((it) => it.scope === path)),
  ];
}
