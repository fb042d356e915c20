// How a collection is used: the documents most and never used, and the questions that found nothing.

import { call, collectionRoute, get } from "../api.js";
import { go } from "../links.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { pagedByName } from "../ui/paged.js";
import { button, field, gradually, notice, panel, select, table } from "../ui/widgets.js";
import { date, number, period } from "../ui/words.js";
import { documentLink } from "./documents.js";

const STEP = 10;
const MOST_USED = 100;
const KEEPING_TIMES = ["1d", "7d", "30d", "90d", "365d"];

const none = (text) => h("p.muted.padded", text);
const when = (seconds) => h("span.muted", date(seconds));
const keep = ({ id }, time) => call("PATCH", collectionRoute(id), { body: { keep_unanswered: time } });

async function mostUsedPanel(collection) {
  const used = await get(collectionRoute(collection.id, "/usage"), { limit: MOST_USED });
  const row = ({ name, uses, last_used: last }) => [
    documentLink(collection, name),
    h("span.tally", h("span.meter", { "--value": uses / used[0].uses }), number(uses)),
    when(last),
  ];
  const about = `By the searches that gave a caller any of their passages${used.length === MOST_USED ? `: the first ${MOST_USED}` : ""}. Questions tried in the console count only when they are answered.`;
  const draw = (shown) => table(["Document", "Uses.number", "Last used.when"], shown.map(row));
  return panel("Most used", { about }, used.length ? gradually(used, draw, STEP) : none("No search has given a document yet."));
}

async function neverUsedPanel(collection) {
  const row = ({ name, updated }) => [documentLink(collection, name), when(updated)];
  const nothing = collection.documents ? "Every document has been used." : "There are no documents yet.";
  const list = pagedByName(
    (from, limit) => get(collectionRoute(collection.id, "/unused"), { from, limit }),
    (shown) => (shown.length ? table(["Document", "Updated.when"], shown.map(row)) : none(nothing)),
    STEP,
  );
  await list.load();
  return panel("Never used", { about: "No search has given these. They may be new, unneeded, or worded unlike the questions." }, list.element);
}

function chooseTime(collection) {
  const now = collection.keep_unanswered;
  const time = select([...new Set([...KEEPING_TIMES, now ?? "30d"])], now ?? "30d", period);
  const content = [
    field("Keep each for", time, "From when it was last asked. Older ones are deleted."),
    notice("warning", "Whoever writes this collection will read what its users typed. Who asked is not kept, but a question may say so itself."),
  ];
  ask("Keep the questions that find nothing", content, { label: now ? "Save" : "Keep questions", submit: () => keep(collection, time.value), done: () => go() });
}

function stopKeeping(collection) {
  const content = h("p", "Those that have been kept are deleted, and no more are kept.");
  ask("Stop keeping questions?", content, { label: "Stop and delete them", kind: "danger", submit: () => keep(collection, null), done: () => go() });
}

async function unansweredPanel(collection) {
  const title = "Questions that found nothing";
  if (!collection.keep_unanswered) {
    const text = "This is off, so no question is kept. Turn it on to learn what the documents lack.";
    return panel(title, { actions: button("Turn on", () => chooseTime(collection)) }, none(text));
  }
  const questions = await get(collectionRoute(collection.id, "/unanswered"));
  const row = ({ question, times, last_asked: last }) => [h("bdi", question), number(times), when(last)];
  const draw = (shown) => table(["Question", "Times.number", "Last asked.when"], shown.map(row));
  return panel(
    title,
    {
      about: `Each is kept for ${period(collection.keep_unanswered)} after it was last asked, without who asked.`,
      actions: [button("Change the time", () => chooseTime(collection)), button("Turn off", () => stopKeeping(collection), "risky")],
    },
    questions.length ? gradually(questions, draw, STEP) : none("None in that time."),
  );
}

export const usageView = (collection) => Promise.all([mostUsedPanel, neverUsedPanel, unansweredPanel].map((draw) => draw(collection)));
