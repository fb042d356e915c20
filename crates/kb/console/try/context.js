// The sources, as the gateway lays them out for the model.

import { passageLink } from "../links.js";
import { h } from "../ui/dom.js";
import { whereIn } from "../ui/passage.js";
import { empty, panel } from "../ui/widgets.js";
import { count, number, originOf } from "../ui/words.js";

/** What the filter writes after a source's number. */
function headingLine({ document, title, date }) {
  const about = [title !== document && title, date].filter(Boolean).join(", ");
  return about ? `${document} (${about})` : document;
}

const sizeOf = ({ text }) => [...text].length;

function sourceItem(source, at) {
  return h(
    "li.given",
    h(
      "header",
      h("span.rank", at + 1),
      h("a", { href: passageLink(source) }, h("bdi", headingLine(source))),
      h("span.muted.small", `${whereIn(source)} · ${count(sizeOf(source), "character")}`),
    ),
    h("p.text", { dir: "auto" }, source.text.trim()),
  );
}

export function contextPanel({ sources, context, unrelated, default_origin: origin }, { standpoint }) {
  if (unrelated) {
    const text = `The documents have nothing to do with it, and the default, ${originOf(origin ?? standpoint.place, standpoint.place)}, is for related messages alone. Choose a collection above to search anyway.`;
    return h("div.card", empty("search", "This message would go on untouched", text));
  }
  if (!sources.length) return null;
  const size = sources.reduce((sum, source) => sum + sizeOf(source), 0);
  const about = `What the model is given: ${count(sources.length, "source")}, ${context ? `${number(size)} of ${count(context, "character")}` : count(size, "character")}.`;
  const meter = context && h("span.meter", { "--value": Math.min(1, size / context) });
  return panel("Context", { about, actions: meter }, h("ol", sources.map(sourceItem)));
}
