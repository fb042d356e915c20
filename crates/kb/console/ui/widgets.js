// The small parts that every page is made of.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { sentence } from "./words.js";

export const logo = () => h("span.logo", h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "llmgw");

export const button = (label, onclick, kind = "plain") => h(`button.button.${kind}`, { type: "button", onclick }, label);

export const linkButton = (label, href, kind = "plain") => h(`a.button.${kind}`, { href }, label);

export const iconButton = (name, label, onclick) =>
  h("button.icon-button", { type: "button", onclick, "aria-label": label, title: label }, icon(name));

/** One of many alike, so it also tells a screen reader what it acts on. */
export const rowButton = (label, subject, onclick, kind = "plain") =>
  h(`button.button.quiet.${kind}`, { type: "button", onclick, "aria-label": `${label} ${subject}` }, label);

export const badge = (text, kind = "neutral") => h(`span.badge.${kind}`, text);

let hints = 0;

export function field(label, control, hint) {
  const note = hint && h("span.hint", { id: `hint-${++hints}` }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  control.ariaLabel = label;
  return h("div.field", h("label", h("span.label", label), control), note);
}

/** An input for a context size, in the service's range. Its `value` is empty for none. */
export const contextInput = (value, placeholder) => h("input", { type: "number", min: 500, max: 100000, value, placeholder });

export const checkbox = (label, input) => h("label.check", input, h("span", label));

export const select = (values, chosen, labelOf = String) =>
  h("select", values.map((value) => h("option", { value, selected: value === chosen }, labelOf(value))));

/** `kind` is info, warning or error. */
export const notice = (kind, ...content) =>
  h(`div.notice.${kind}`, { role: kind === "error" ? "alert" : null }, icon(kind === "info" ? "info" : "alert"), h("div", content));

export const failure = (error) => notice("error", sentence(error.message));

/** Stands where there is nothing yet, and says what to do next. */
export const empty = (name, title, text, ...actions) =>
  h("div.empty", icon(name), h("h2", title), h("p", text), actions.some(Boolean) && h("div.actions", actions));

/** `trail` holds the pages above this one, each a label and an address. */
export function heading(title, { trail = [], about, actions = [] } = {}) {
  const crumbs = trail.map(([label, href]) => h("a", { href }, label));
  return h(
    "div.heading",
    h(
      "div",
      trail.length > 0 && h("nav.trail", { "aria-label": "Trail" }, crumbs),
      h("h1", h("bdi", title)),
      about && h("p.muted", about),
    ),
    h("div.actions", actions),
  );
}

/** Links to the `views` of one page, which map names to something with a `title`. */
export const segments = (views, chosen, addressOf) =>
  h("nav.segments", { "aria-label": "Views" }, [...views].map(([name, { title }]) => h("a", { href: addressOf(name), "aria-current": name === chosen && "true" }, title)));

export const panel = (title, { actions, about }, ...content) =>
  h(
    "section.card.panel",
    { "aria-label": title },
    h("header", h("div", h("h2", title), about && h("p.muted.small", about)), h("div.actions", actions)),
    content,
  );

/** A column is a title, which may end in a class: `"Passages.number"`. On a narrow screen, rows become cards. */
export function table(columns, rows) {
  const parts = columns.map((column) => column.split("."));
  const row = (cells) =>
    h("tr", cells.map((cell, at) => h("td", { class: parts[at][1], "data-title": parts[at][0] }, cell)));
  const title = ([text, kind]) => h("th", { class: kind, scope: "col" }, text || h("span.unseen", "Actions"));
  return h("table", h("thead", h("tr", parts.map(title))), h("tbody", rows.map(row)));
}

/** Draws a long list a part at a time. `draw` is given the items on show. */
export function gradually(items, draw, step = 100) {
  const holder = h("div.gradual", { tabindex: -1 });
  const show = (shown) => {
    const more = () => show(shown + step).focus({ preventScroll: true });
    const rest = items.length - shown;
    return fill(holder, draw(items.slice(0, shown)), rest > 0 && h("div.more", button(`Show more (${rest} left)`, more)));
  };
  return show(step);
}

/** Runs `submit` once at a time, and shows its failure. */
export function form(submit, content, label, { kind = "primary", beside } = {}) {
  const problem = h("div.slot");
  const element = h("form.stack", content, problem, h("div.actions", beside, h(`button.button.${kind}`, label)));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = true;
    fill(problem);
    try {
      await submit();
    } catch (error) {
      fill(problem, failure(error));
    }
    element.ariaBusy = null;
  });
  return element;
}

/** Copies the text of `source`. A page on plain HTTP has no clipboard API, but may copy what is selected. */
export function copyButton(source) {
  const label = h("span", { "aria-live": "polite" }, "Copy");
  return button([icon("copy"), label], async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      label.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(source);
      label.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (label.textContent = "Copy"), 2000);
  });
}
