// What a search found, what it left out, and where its time went.

import { link, passageLink } from "../links.js";
import { h } from "../ui/dom.js";
import { passageText, whereIn } from "../ui/passage.js";
import { badge, empty, linkButton, notice, panel } from "../ui/widgets.js";
import { count, duration, originOf, sentence } from "../ui/words.js";

const SCORES = [
  ["text_score", "Text", "BM25: how well the words match"],
  ["vector_score", "Vector", "The cosine of the embeddings: how well the meaning matches"],
  ["score", "Fused", "Both, standardised and summed. It orders this search"],
  ["rerank_score", "Rerank", "The reranker's score, which overrules the fused order"],
];
const STEPS = {
  authorise: "Authorise",
  embed: "Embed the question",
  find: "Find candidates",
  fuse: "Fuse the scores",
  read: "Read the passages",
  rerank: "Rerank",
};

function scores(hit, threshold) {
  const score = (label, title, value, ...more) => h("div", { title }, h("dt", label), h("dd", value.toFixed(2), more));
  const meter = h("span.meter", { "--value": hit.relevance }, threshold != null && h("i", { "--value": threshold }));
  const limit = threshold == null ? "" : `. The threshold is ${threshold}`;
  return h(
    "dl.scores",
    score("Relevance", `From 0 to 1, on one scale for every search${limit}`, hit.relevance, meter),
    SCORES.map(([name, label, title]) => hit[name] != null && score(label, title, hit[name])),
  );
}

function hitCard(hit, collections, place) {
  const collection = collections.find(({ id }) => id === hit.collection);
  return h(
    "li.hit",
    h(
      "header",
      place && h("span.rank", place),
      h("a", { href: passageLink(hit) }, h("bdi", hit.document)),
      h("span.muted.small", whereIn(hit)),
      collections.length > 1 && badge(collection.path),
    ),
    passageText(hit),
    scores(hit, collection.threshold),
  );
}

function nothing({ collections, candidates, under_threshold: cut }, { standpoint, query }) {
  if (!collections.length) {
    const text = `No default gives ${standpoint.place} a collection, so a request that names none goes to the model as it is. Choose a collection above, or set a default.`;
    return empty("search", "Nothing was searched", text, linkButton("See this scope", link("access", { place: standpoint.place })));
  }
  const open = linkButton("Open the collection", link("collections", { id: cut[0]?.collection ?? collections[0].id }));
  if (candidates) {
    const text = "The model would be told that the documents gave nothing. If a passage below holds the answer, lower the threshold.";
    return empty("search", "No passage is relevant enough", text, open);
  }
  if (query.filter) return empty("search", "No document passes the filter", "Compare the filter, under Options, with the documents' metadata.", open);
  return empty("document", "There are no documents to search", "Add some, and ask again.", open);
}

export function results(found, asked) {
  const { collections, hits, default_origin: origin } = found;
  const leftOut = (title, about, list, isOpen) =>
    list.length > 0 &&
    h(
      "details.card.left-out",
      { open: isOpen },
      h("summary", h("strong", title), h("span.muted.small", about)),
      h("ul.hits", list.map((hit) => hitCard(hit, collections))),
    );
  const thresholds = [...new Set(collections.map((it) => it.threshold).filter((it) => it != null))].join(" or ");
  const cut = found.candidates_under_threshold;
  const shown = cut > found.under_threshold.length ? `; these are the best ${found.under_threshold.length}` : "";
  const source = `From ${collections.map((it) => it.path).join(", ")}`;
  const about = `${source}${origin ? `: the default, ${originOf(origin, asked.standpoint.place)}` : ""}. Asked as ${asked.standpoint.label}.`;
  return [
    found.warnings.map((warning) => notice("warning", sentence(warning))),
    hits.length
      ? panel(count(hits.length, "passage"), { about }, h("ol.hits", hits.map((hit, at) => hitCard(hit, collections, at + 1))))
      : !found.unrelated && h("div.card", nothing(found, asked)),
    leftOut("Cut by the threshold", `${cut} of ${found.candidates} candidates are under ${thresholds}${shown}`, found.under_threshold, !hits.length),
    leftOut("Next in line", `${count(found.runners_up.length, "passage")} after the first ${hits.length}`, found.runners_up),
    leftOut("Copies", `${count(found.copies.length, "passage")} with the same text as a better one`, found.copies),
  ];
}

export function timing({ steps }) {
  const total = steps.reduce((sum, step) => sum + step.milliseconds, 0);
  let elapsed = 0;
  const row = ({ name, milliseconds }) => {
    const bar = h("span.span", { "--from": elapsed / total, "--value": milliseconds / total });
    elapsed += milliseconds;
    return h("div", h("dt", STEPS[name] ?? name), h("dd", bar, duration(milliseconds)));
  };
  return panel("Search time", { actions: h("strong.figure", duration(total)) }, h("dl.steps", steps.map(row)));
}
