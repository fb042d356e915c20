// Adding scopes, setting defaults, and making, changing and revoking keys.

import { call } from "../api.js";
import { go, link } from "../links.js";
import { session } from "../session.js";
import { ask, openDialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { checkbox, contextInput, copyButton, field, notice, select } from "../ui/widgets.js";
import { date, holderOf, keyName, period } from "../ui/words.js";

const LIFETIMES = ["never", "1h", "12h", "1d", "7d", "30d", "90d", "365d"];

const lifetime = (value) => (value === "never" ? "Never" : `In ${period(value)}`);

export function addPlace(parent) {
  const input = h("input", { required: true, placeholder: parent ? null : "acme/support/helpdesk", spellcheck: "false" });
  const submit = () => call("POST", "scopes", { body: { path: `${parent}/${input.value.trim()}` } });
  const content = parent ? field("Name", input) : field("Path", input, "An organisation, organisation/team or organisation/team/project.");
  const done = ({ path }) => go(link("access", { place: path }));
  ask(parent ? `Add a scope below ${parent}` : "Add a scope", content, { label: "Add", submit, done });
}

/** `asSet` holds the paths of the default that is set on this scope, if one is. */
export function setDefault(path, reach, asSet) {
  const inherits = h("input", { type: "checkbox", checked: !asSet && Boolean(reach.default) });
  // A default may list collections of the scopes below, which are not read from here. They must not be lost.
  const chosen = asSet ?? reach.default?.collections ?? [];
  const boxes = [...new Set([...chosen, ...reach.collections])].map((value) => h("input", { type: "checkbox", value, checked: chosen.includes(value) }));
  const context = contextInput(reach.default?.context, "As the collections set");
  const ifRelated = h("input", { type: "checkbox", checked: reach.default?.when === "related" });
  const own = h(
    "fieldset.stack",
    { disabled: inherits.checked },
    h("legend.label", "Collections"),
    boxes.map((box) => checkbox(box.value, box)),
    h("p.hint", "With none ticked there is no retrieval by default, whatever is set above."),
    field("Context size", context, "In characters, in place of what the collections set."),
    checkbox("Leave unrelated messages untouched", ifRelated),
  );
  inherits.addEventListener("change", () => (own.disabled = inherits.checked));
  const submit = async () => {
    const collections = boxes.filter((box) => box.checked).map((box) => box.value);
    const body = { target: path, collections, context: Number(context.value) || null, when: ifRelated.checked ? "related" : "always" };
    if (!inherits.checked) await call("POST", "defaults", { body });
    else if (asSet) await call("DELETE", `defaults/${encodeURIComponent(path)}`);
  };
  ask(`Default of ${path}`, [checkbox("Inherit from the scopes above", inherits), own], { label: "Save", submit, done: () => go() });
}

function showKey(made) {
  const secret = h("code.secret", made.key);
  const dialog = openDialog(
    `A new key of ${holderOf(made)}`,
    notice("warning", "Copy it now. Only its hash is stored, so it cannot be shown again."),
    secret,
    made.expires && h("p.muted", `It works until ${date(made.expires)}.`),
    h("div.actions", copyButton(secret)),
  );
  dialog.addEventListener("close", () => go());
}

export function newKey(path) {
  const places = session.governed.map((place) => place.path);
  const [FOR_PLACE, PERSONAL, ADMIN] = ["A scope", "A person", "An administrator"];
  const kind = select(places.length ? [FOR_PLACE, PERSONAL, ADMIN] : [PERSONAL, ADMIN]);
  const place = select(places, path);
  const write = h("input", { type: "checkbox" });
  const user = h("input", { required: true, spellcheck: "false" });
  const label = h("input", { placeholder: "Helpdesk bot" });
  const admin = h("input", { required: true, placeholder: "alice", spellcheck: "false" });
  const expires = select(LIFETIMES, "never", lifetime);
  const holders = {
    [FOR_PLACE]: {
      fields: [field("Scope", place), checkbox("It may also write the collections of that scope", write)],
      whose: () => ({ scope: place.value, write: write.checked }),
    },
    [PERSONAL]: {
      fields: field("User", user, "It reads from the projects of which this user is a member."),
      whose: () => ({ user: user.value.trim() }),
    },
    [ADMIN]: {
      fields: [field("Name", admin, "The person or pipeline that holds it."), notice("warning", "It reads every document and changes everything, other keys included.")],
      whose: () => ({ admin: admin.value.trim() }),
    },
  };
  const holder = h("div.stack");
  const showHolder = () => fill(holder, holders[kind.value].fields);
  kind.addEventListener("change", showHolder);
  const submit = () => call("POST", "keys", { body: { ...holders[kind.value].whose(), label: label.value.trim(), expires: expires.value } });
  const content = [field("Label", label, "Optional: what it is for."), field("Belongs to", kind), showHolder(), field("Expires", expires)];
  ask("New key", content, { label: "Make key", submit, done: showKey });
}

export function changeKey(key) {
  const label = h("input", { value: key.label });
  const asItIs = key.expires ? date(key.expires) : "never";
  const expires = select(["", ...LIFETIMES], "", (value) => (value ? lifetime(value) : `As it is: ${asItIs}`));
  const submit = () => call("PATCH", `keys/${key.id}`, { body: { label: label.value.trim(), expires: expires.value || undefined } });
  const content = [field("Label", label), field("Expires", expires, key.expired && "It has expired. A new time makes it work again.")];
  ask(`Change a key of ${holderOf(key)}`, content, { label: "Save", submit, done: () => go() });
}

export function revokeKey(key) {
  const content = [
    h("p", h("strong", h("bdi", keyName(key))), `, a key of ${holderOf(key)}, stops working at once. This cannot be undone.`),
    session.uses(key) && notice("warning", "You are signed in with this key, and will be signed out."),
  ];
  const submit = () => call("DELETE", `keys/${key.id}`);
  ask("Revoke this key?", content, { label: "Revoke key", kind: "danger", submit, done: () => go() });
}
