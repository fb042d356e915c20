// Adding, changing and lifting a restriction.

import { call, collectionRoute, get } from "../api.js";
import { go } from "../links.js";
import { session } from "../session.js";
import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { button, field, iconButton, notice, select } from "../ui/widgets.js";
import { sentence } from "../ui/words.js";
import { covered, existing, joined, parts } from "./readers.js";

const KINDS = { group: "Group", user: "User", scope: "Scope" };
const EXAMPLES = 3;

export const restrictionsOf = ({ id }) => get("restrictions", { collection: id });

function readersEditor({ owner }, readers) {
  const organisation = `${owner.split("/")[0]}/`;
  const paths = session.me.places.map(({ path }) => path).filter((path) => `${path}/`.startsWith(organisation));
  const rows = h("div.stack.reader-rows");

  function add(reader = "group:") {
    const { kind: chosen, name: value } = parts(reader);
    const kind = Object.assign(select(Object.keys(KINDS), chosen, (it) => KINDS[it]), { ariaLabel: "Kind of reader" });
    const name = h("input", { value, "aria-label": "Reader", autocomplete: "off", spellcheck: "false" });
    const suggest = () => (kind.value === "scope" ? name.setAttribute("list", "scopes") : name.removeAttribute("list"));
    kind.addEventListener("change", suggest);
    suggest();
    const remove = () => {
      row.remove();
      more.focus();
    };
    const row = rows.appendChild(h("div", kind, name, iconButton("close", "Remove this reader", remove)));
    return kind;
  }

  const more = button("Add a reader", () => add().focus());
  for (const reader of readers.length ? readers : [undefined]) add(reader);
  return {
    element: h(
      "fieldset.stack",
      h("legend.label", "Who may read them"),
      rows,
      h("div.actions", more),
      h("p.hint", "Any one is enough, for someone who reads the collection. Spell groups and users as your identity provider does. A scope includes those below it."),
      h("datalist", { id: "scopes" }, paths.map((value) => h("option", { value }))),
    ),
    value: () => [...rows.children].map(({ children: [kind, name] }) => name.value.trim() && `${kind.value}:${name.value.trim()}`).filter(Boolean),
  };
}

/** Names the first documents under the prefix as it is typed, since a mistyped one leaves them open. */
function coverage({ id }, input) {
  const element = h("div.hint", { role: "status" });
  async function examples(prefix) {
    if (!prefix) return "Such as hr/ for a folder. With nothing here, it covers every document.";
    // The service takes either way to write an accent for the same name.
    const spellings = [...new Set([prefix, prefix.normalize("NFC"), prefix.normalize("NFD")])];
    const under = async (from) => (await get(collectionRoute(id, "/documents"), { from, limit: EXAMPLES + 1 })).filter(({ name }) => name.startsWith(from));
    const names = [...new Set((await Promise.all(spellings.map(under))).flat().map(({ name }) => name))];
    if (!names.length) return notice("warning", "No document has such a name now. Letter case counts.");
    return ["It covers ", joined(names.slice(0, EXAMPLES).map((name) => h("bdi", name)), ", "), names.length > EXAMPLES && " and more", "."];
  }
  async function show() {
    const prefix = input.value;
    const content = await examples(prefix).catch((error) => sentence(error.message));
    if (prefix === input.value) fill(element, content);
  }
  input.addEventListener("input", show);
  show();
  return element;
}

/** Without `readers` it is a new one, for which `prefix` is a suggestion. */
export function editRestriction(collection, { prefix = "", readers } = {}) {
  const isNew = !readers;
  const input = h("input", { value: prefix, spellcheck: "false" });
  const editor = readersEditor(collection, existing(readers ?? []));
  const submit = async () => {
    const body = { collection: collection.id, prefix: input.value, readers: editor.value() };
    if (!body.readers.length) throw new Error("Name at least one reader.");
    // The service would replace its readers.
    if (isNew && (await restrictionsOf(collection)).some((it) => it.prefix === body.prefix)) {
      throw new Error("These names have a restriction already. Change that one.");
    }
    await call("POST", "restrictions", { body });
  };
  const start = isNew ? field("Names that start with", input) : h("div.field", h("p", "It is on ", covered(prefix), "."));
  if (isNew || prefix) start.append(coverage(collection, input));
  ask(isNew ? "Restrict documents" : "Change the restriction", [start, editor.element], { label: isNew ? "Restrict" : "Save", submit, done: () => go() });
}

export function liftRestriction({ id, name }, { prefix }) {
  const content = [
    h("p", "It is on ", covered(prefix), "."),
    h("p", "Everyone who reads ", h("strong", h("bdi", name)), " can read those documents at once, unless another restriction or their own readers limit them."),
  ];
  const submit = () => call("DELETE", "restrictions", { query: { collection: id, prefix } });
  ask("Lift this restriction?", content, { label: "Lift restriction", kind: "danger", submit, done: () => go() });
}
