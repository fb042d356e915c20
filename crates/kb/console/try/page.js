// Try a question: runs the search, and lays out what comes of it.

import { call } from "../api.js";
import { link } from "../links.js";
import { session } from "../session.js";
import { fill, h } from "../ui/dom.js";
import { empty, failure, linkButton, panel } from "../ui/widgets.js";
import { count } from "../ui/words.js";
import { answerPanel } from "./answer.js";
import { codePanel } from "./code.js";
import { contextPanel } from "./context.js";
import { questionForm } from "./form.js";
import { results, timing } from "./results.js";
import { standpoints } from "./standpoints.js";

const introduction = () =>
  empty("search", "See why an answer was given", "Ask a question to see the context that the model would get, how each passage scored, and what was left out.");

// These outlive the page, so that the results are still there after a look at a document.
const output = h("div.output", introduction());
const announcement = h("p.unseen", { role: "status" });
const models = h("datalist", { id: "models" });
let running;

function throughGateway(asked, found, signal) {
  if (!session.me.gateway_url) {
    const text = ["To see the model's answer here too, start the service with ", h("code", "--gateway-url"), "."];
    return { answer: panel("Answer", {}, h("p.muted.padded", text)) };
  }
  const code = codePanel(session.me.gateway_url, asked);
  const onModels = (names) => {
    fill(models, names.map((value) => h("option", { value })));
    code.setModel(names[0]);
  };
  return { answer: answerPanel(asked, found, signal, onModels), code: code.element };
}

async function run(asked) {
  running?.abort();
  const { signal } = (running = new AbortController());
  output.ariaBusy = true;
  fill(announcement);
  try {
    const found = await call("POST", "explain", { body: { query: asked.query, as: asked.standpoint.as }, signal });
    const { answer, code } = throughGateway(asked, found, signal);
    fill(output, h("div.outcome", answer, h("div.stack.found", contextPanel(found, asked), results(found, asked)), h("div.stack.how", timing(found), code)));
    fill(announcement, found.unrelated ? "The message would go on untouched." : `Found ${count(found.sources.length, "source")}.`);
  } catch (error) {
    if (signal.aborted) return;
    fill(output, failure(error));
  }
  output.ariaBusy = null;
}

export async function tryPage(params) {
  const title = h("h1.unseen", "Try a question");
  const choices = await standpoints();
  if (!choices.length) {
    const text = session.isAdmin
      ? "Questions are asked from a scope in the tree. Make a collection, which makes its scope too."
      : "This personal key is in no project. Ask an administrator to add you to one.";
    const start = session.isAdmin && linkButton("Go to Collections", link("collections"), "primary");
    return [title, empty("place", "There is nowhere to ask from yet", text, start)];
  }
  const form = await questionForm(choices, params, models, run);
  if (params.place || params.key) {
    // A link chooses once: going back to it must not undo later choices.
    history.replaceState(null, "", link("try"));
    running?.abort();
    fill(output, introduction()).ariaBusy = null;
  }
  return [title, form, announcement, output];
}
