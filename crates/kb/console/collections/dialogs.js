// Making, changing and deleting collections and documents.

import { call, collectionRoute, get } from "../api.js";
import { go, link } from "../links.js";
import { session } from "../session.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { contextInput, field } from "../ui/widgets.js";
import { count } from "../ui/words.js";

const SUGGESTED_MODEL = "Xenova/all-MiniLM-L6-v2";

function suggesting(id, values, attributes) {
  const input = h("input", { required: true, list: id, value: values[0], spellcheck: "false", ...attributes });
  return [input, h("datalist", { id }, values.map((value) => h("option", { value })))];
}

/** For the administrator, it also adds the scope and the model if they are new. */
export async function newCollection(collections) {
  const { isAdmin } = session;
  // Only suggestions: if the service fails, the form's own call will say so.
  const added = isAdmin ? (await get("models").catch(() => [])).map((model) => model.name) : [];
  const models = [...new Set([...collections.map((it) => it.model), ...added])];
  const places = session.me.places.filter((place) => place.writes).map((place) => place.path);
  const name = h("input", { required: true, placeholder: "handbook" });
  const [owner, ownerList] = suggesting("owners", places, { placeholder: "acme/support", readonly: !isAdmin });
  const [model, modelList] = suggesting("embedders", models.length || !isAdmin ? models : [SUGGESTED_MODEL]);
  const submit = async () => {
    const [title, path, modelName] = [name, owner, model].map((input) => input.value.trim());
    if (title.includes("/")) throw new Error("A collection's name cannot hold a slash.");
    if (isAdmin && !models.includes(modelName)) await call("POST", "models", { body: { name: modelName } });
    if (isAdmin) await call("POST", "scopes", { body: { path } });
    return call("POST", "collections", { body: { path: `${path}/${title}`, model: modelName } });
  };
  const content = [
    field("Name", name),
    field("Belongs to", owner, `It is read from this scope and all below.${isAdmin ? " A new scope is added to the tree." : ""}`),
    field("Embedding model", model, isAdmin ? "A new model is added and tried out first, which may mean a download." : "One that an administrator has added."),
    ownerList,
    modelList,
  ];
  ask("New collection", content, { label: "Make collection", submit, done: ({ id }) => go(link("collections", { id })) });
}

export function changeCollection(collection) {
  const threshold = h("input", { type: "number", min: 0, max: 1, step: "any", value: collection.threshold, placeholder: "None" });
  const reranker = h("input", { value: collection.reranker, placeholder: "None", spellcheck: "false" });
  const context = contextInput(collection.context, "None");
  const submit = () => {
    const numberIn = ({ value }) => (value === "" ? null : Number(value));
    const body = { threshold: numberIn(threshold), reranker: reranker.value.trim() || null, context: numberIn(context) };
    return call("PATCH", collectionRoute(collection.id), { body });
  };
  const content = [
    field("Threshold", threshold, "Passages of lower relevance, from 0 to 1, are left out. Start at 0.3."),
    field("Reranker", reranker, "A model on the service's rerank server, which reorders the best 20."),
    field("Context size", context, "The model gets as many sources as serve the question within this many characters. Start at 8000."),
  ];
  ask(`Settings of ${collection.name}`, content, { label: "Save", submit, done: () => go() });
}

export function deleteCollection({ id, name, path }) {
  const typed = h("input", { required: true, autocomplete: "off", spellcheck: "false" });
  const submit = async () => {
    if (typed.value.trim().normalize() !== name.normalize()) throw new Error("That is not the collection's name.");
    await call("DELETE", collectionRoute(id), { query: { delete_documents: true } });
  };
  const content = [h("p", h("strong", path), " and all its documents will be gone for good. Requests that name it will get a 404."), field("Type its name to confirm", typed)];
  ask("Delete this collection?", content, { label: "Delete collection", kind: "danger", submit, done: () => go(link("collections")) });
}

export function deleteDocument(collection, { name, passages }, done) {
  const submit = () => call("DELETE", collectionRoute(collection.id, "/document"), { query: { name } });
  const content = h("p", h("strong", h("bdi", name)), `, with its ${count(passages, "passage")}, leaves every search at once.`);
  ask("Delete this document?", content, { label: "Delete document", kind: "danger", submit, done });
}
