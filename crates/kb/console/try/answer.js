// The model's answer as it streams in, with citations that open the passages which the gateway gave it.

import { passageLink } from "../links.js";
import { session } from "../session.js";
import { openDialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { passageText, whereIn } from "../ui/passage.js";
import { button, failure, linkButton, notice, panel } from "../ui/widgets.js";
import { count, duration, holderOf } from "../ui/words.js";
import { chatRequest } from "./code.js";
import { chunks, listModels, startChat, withKey } from "./gateway.js";

const CITATION = /\[(\d{1,2}(?:, ?\d{1,2})*)\]/;
const UNFINISHED_CITATION = /\[[\d, ]{0,40}$/;
const RETRIEVAL = new Map([
  [null, "The gateway ran no search. A new default can take 30 s to reach it."],
  ["no-room", "No passage fitted the model's window, so it answered without them."],
  ["no-question", "The gateway took this text for a client's own, not for a question, and ran no search."],
  ["unrelated", "The gateway found the message unrelated to the documents, and passed it on untouched."],
  ["skipped", "The gateway's search of the default failed, so the model answered without passages."],
]);

/** Making keys is the administrator's choice, once for each visit. */
let mayMakeKeys = false;

const isSame = (a, b) => a.collection === b.collection && a.document === b.document && a.ord === b.ord && a.text === b.text;

function openSource(source, number, hits) {
  const original = source.url && h("a.button.plain", { href: source.url, target: "_blank", rel: "noreferrer" }, "Open the original");
  openDialog(
    `[${number}] ${source.document}`,
    h("p.muted.small", `Source ${whereIn(source)}, as the model was given it`),
    passageText(hits.find((hit) => isSame(hit, source)) ?? source),
    h("div.actions", linkButton("Open the document", passageLink(source)), original),
  );
}

/** Text in which each citation of a source is a button. Any other number stays text. */
function cited(text, sources, hits) {
  return text.split(CITATION).flatMap((part, at) => {
    if (at % 2 === 0) return part;
    const numbers = part.split(",").map(Number);
    if (!numbers.every((number) => sources[number - 1])) return `[${part}]`;
    return numbers.map((number) => {
      const source = sources[number - 1];
      const onclick = () => openSource(source, number, hits);
      return h("button.citation", { type: "button", onclick, title: source.document, "aria-label": `Source ${number}` }, number);
    });
  });
}

function sourceList(sources, hits) {
  const item = (source, at) =>
    h("button.source", { type: "button", onclick: () => openSource(source, at + 1, hits) }, h("b", at + 1), h("bdi", `${source.document} #${source.ord}`));
  return sources.length > 0 && h("div.sources", { role: "group", "aria-label": "Sources" }, sources.map(item));
}

/** The gateway searches for itself, so what the model saw may not be what is listed. */
function difference(retrieval, sources, { sources: listed, collections, unrelated }) {
  if (unrelated ? retrieval === "unrelated" : retrieval === null && !collections.length) return null;
  if (RETRIEVAL.has(retrieval)) return RETRIEVAL.get(retrieval);
  if (!sources.every((source, at) => listed[at] && isSame(source, listed[at]))) {
    return "The gateway gave other sources than those listed, or shorter ones. The citations open what the model was given.";
  }
  return sources.length < listed.length ? `The gateway reported only ${sources.length} of the ${count(listed.length, "source")} as given to the model.` : null;
}

/** A new key lacks the default that is set on another, so that default's collections are named instead. */
function asNewKey(asked, found) {
  if (!session.isAdmin || !found.default_origin?.startsWith("key:")) return asked;
  const paths = found.unrelated ? [] : found.collections.map((collection) => collection.path);
  return { ...asked, query: { ...asked.query, collections: paths.length ? paths : ["none"] } };
}

function identity({ place, key }) {
  const holder = key?.user ? `${holderOf(key)} in ${place}` : place;
  return session.isAdmin ? `a temporary key of ${holder}` : `your key, at ${place}`;
}

export function answerPanel(asked, found, signal, onModels) {
  const body = h("div.stack.padded");
  const actions = h("div.actions");

  async function answer() {
    const stopper = new AbortController();
    const stopped = AbortSignal.any([signal, stopper.signal]);
    const text = h("p.answer.is-streaming", { dir: "auto", "aria-live": "polite", "aria-busy": "true" });
    const [sourcesSlot, notes] = [h("div.slot"), h("div.stack.slot")];
    const status = h("p.muted.small", `Asking with ${identity(asked.standpoint)}…`);
    const control = button("Stop", () => (text.ariaBusy ? stopper.abort() : answer()));
    const hadFocus = element.contains(document.activeElement);
    fill(body, text, sourcesSlot, notes, status);
    fill(actions, control);
    if (hadFocus) control.focus();

    let [model, sources, held, started, firstWord] = [asked.model, null, ""];
    const start = async (secret) => {
      if (!model) {
        const models = await listModels(secret, stopped);
        onModels(models);
        [model] = models;
      }
      started = performance.now();
      return startChat(secret, chatRequest(asNewKey(asked, found), model), stopped);
    };
    const unrevoked = (id) => notes.append(notice("warning", `The temporary key ${id} could not be revoked. Revoke it under Access.`));
    try {
      const response = await withKey(asked.standpoint, start, unrevoked);
      for await (const chunk of chunks(response)) {
        if (!sources) {
          sources = chunk.llmgw_sources ?? [];
          fill(sourcesSlot, sourceList(sources, found.hits));
          const note = difference(response.headers.get("X-Llmgw-Retrieval"), sources, found);
          if (note) notes.append(notice("warning", note));
        }
        const choice = chunk.choices?.[0];
        held += (choice?.delta ?? choice?.message)?.content ?? "";
        if (held) firstWord ??= performance.now() - started;
        // What is on show is never drawn again, so a citation can be used while the rest arrives.
        const end = held.match(UNFINISHED_CITATION)?.index ?? held.length;
        text.append(...cited(held.slice(0, end), sources, found.hits).filter(Boolean));
        held = held.slice(end);
        if (choice?.finish_reason === "length") notes.append(notice("info", "The model reached its limit of tokens."));
      }
      const took = firstWord === undefined ? "It gave no text" : `First word after ${duration(firstWord)}, all in ${duration(performance.now() - started)}`;
      status.textContent = `Answered by ${model}, with ${identity(asked.standpoint)}. ${took}.`;
    } catch (error) {
      if (!stopped.aborted) notes.append(failure(error));
      status.textContent = `${stopped.aborted ? "Stopped. " : ""}Asked with ${identity(asked.standpoint)}.`;
    }
    if (held) text.append(held);
    text.classList.remove("is-streaming");
    text.ariaBusy = null;
    control.textContent = "Ask again";
  }

  const element = panel("Answer", { actions }, body);
  if (session.isAdmin && !mayMakeKeys) {
    const allow = () => {
      mayMakeKeys = true;
      answer();
    };
    const why = `The admin key never goes to the gateway. For each answer, the console can ask with ${identity(asked.standpoint)}, which only reads and is revoked at once.`;
    fill(body, h("p.muted", why), h("div", button("Answer with temporary keys", allow, "primary")));
  } else answer();
  return element;
}
