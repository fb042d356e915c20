// The question, whom it is asked as, and where to look.

import { get } from "../api.js";
import { link } from "../links.js";
import { session } from "../session.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { failure, field } from "../ui/widgets.js";
import { nameOf, originOf } from "../ui/words.js";

const MAX_COLLECTIONS = 32;

/** Outlives the page, so that a look at a document does not cost the question. */
const draft = { question: "", standpoint: null, collections: null, k: "", filter: "", earlier: "", answer: "", model: "" };

function bound(name, control) {
  control.value = draft[name];
  control.addEventListener("input", () => (draft[name] = control.value));
  return control;
}

/** One checkbox for the default and one for each collection. Naming none means the default. */
function collectionChoice(reach, { place }) {
  if (!reach.collections.length) {
    return h("p.muted", `Nothing can be read from ${place}. `, h("a", { href: link("collections") }, "See the collections"));
  }
  const kept = draft.collections?.filter((path) => reach.collections.includes(path));
  draft.collections = kept ?? (reach.default?.collections.length ? [] : reach.collections.slice(0, MAX_COLLECTIONS));
  const byDefault = h("input", { type: "checkbox", checked: !draft.collections.length });
  const boxes = reach.collections.map((value) => h("input", { type: "checkbox", value, checked: draft.collections.includes(value) }));
  const onchange = (event) => {
    if (event.target === byDefault) for (const box of boxes) box.checked = false;
    draft.collections = boxes.filter((box) => box.checked).map((box) => box.value);
    byDefault.checked = !draft.collections.length;
  };
  const names = Map.groupBy(reach.collections, nameOf);
  const short = (path) => (names.get(nameOf(path))?.length > 1 ? path : nameOf(path));
  const chip = (box, title, ...label) => h("label.chip", { title }, box, icon("check"), h("bdi", label));
  const inForce = reach.default?.collections.map(short).join(", ") || "none";
  return h(
    "div.chips",
    { onchange },
    chip(byDefault, reach.default && originOf(reach.default.origin, place), "Default ", h("span.aside", `(${inForce})`)),
    boxes.map((box) => chip(box, box.value, short(box.value))),
  );
}

function options(models) {
  const k = h("input", { type: "number", min: 1, max: 20, placeholder: "Auto" });
  const filter = h("input.code", { placeholder: '{"country": "de"}', spellcheck: "false" });
  const model = h("input", { list: models.id, placeholder: "The gateway's first model", spellcheck: "false" });
  const element = h(
    "div.options",
    { id: "options", hidden: !draft.filter && !draft.earlier && !draft.answer },
    field("Most sources", bound("k", k)),
    field("Metadata filter", bound("filter", filter)),
    session.me.gateway_url && [field("Chat model", bound("model", model)), models],
    field("Earlier messages", bound("earlier", h("textarea", { rows: 2, dir: "auto" })), "For a follow-up: what the user said before, one message a line."),
    field("Last answer", bound("answer", h("textarea", { rows: 2, dir: "auto" })), "And what the assistant last said."),
  );
  const toggle = h("button.button.quiet", { type: "button", "aria-controls": element.id }, "Options");
  const show = (isShown) => {
    element.hidden = !isShown;
    toggle.ariaExpanded = isShown;
  };
  show(!element.hidden);
  toggle.addEventListener("click", () => show(element.hidden));
  k.addEventListener("invalid", () => show(true));
  return { element, toggle };
}

/** `wanted` comes from a link, and may name a scope, a key and a collection. */
export async function questionForm(standpoints, wanted, models, onAsk) {
  const linked = standpoints.find((it) => (wanted.key ? it.key?.id === wanted.key : it.place === wanted.place));
  if (linked) Object.assign(draft, { standpoint: linked.id, collections: wanted.collection ? [wanted.collection] : null });
  const current = () => standpoints.find((it) => it.id === draft.standpoint) ?? standpoints[0];

  const choice = h("div");
  const loadChoice = async () => {
    const standpoint = current();
    const content = await get("reach", standpoint.as).then(
      (reach) => standpoint === current() && collectionChoice(reach, standpoint),
      failure,
    );
    if (content) fill(choice, content);
  };
  let loading = loadChoice();
  await loading;

  const option = (it) => h("option", { value: it.id, selected: it === current() }, it.label);
  const groups = Map.groupBy(standpoints, (it) => (it.as.key_id ? "Keys" : "Scopes"));
  const who = h("select", [...groups].map(([label, members]) => h("optgroup", { label }, members.map(option))));
  who.addEventListener("change", () => {
    Object.assign(draft, { standpoint: who.value, collections: null });
    loading = loadChoice();
  });

  const question = h("textarea", {
    rows: 1,
    required: true,
    dir: "auto",
    "aria-label": "Question",
    placeholder: "Ask a question…",
    "data-start": true,
    onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      question.form.requestSubmit();
    },
  });
  const onsubmit = async (event) => {
    event.preventDefault();
    await loading;
    const query = {
      question: draft.question,
      collections: draft.collections ?? [],
      // Any number overrules a context size.
      k: draft.k ? Number(draft.k) : undefined,
      filter: draft.filter.trim() || undefined,
      earlier: draft.earlier.split("\n").filter((line) => line.trim()),
      answer: draft.answer.trim() || undefined,
    };
    onAsk({ standpoint: current(), query, model: draft.model.trim() });
  };
  const more = options(models);
  return h(
    "form.card.ask",
    { onsubmit },
    h("div.question", icon("search"), bound("question", question), h("button.button.primary", "Ask")),
    h(
      "div.context",
      field("Ask as", who),
      h("div.where", { role: "group", "aria-label": "Collections" }, h("span.label", "Look in"), choice),
      more.toggle,
    ),
    more.element,
  );
}
