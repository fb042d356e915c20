// The sources that `ingest --source` keeps a collection in step with, and how their last runs went.

import { collectionRoute, get } from "../api.js";
import { link } from "../links.js";
import { h } from "../ui/dom.js";
import { badge, empty, linkButton, notice, panel, table } from "../ui/widgets.js";
import { count, date, number, sentence } from "../ui/words.js";

const COUNTS = ["added", "updated", "unchanged", "removed", "skipped"];

function state({ finished, succeeded, last_run: run }) {
  if (run ? run.error : succeeded !== finished) return badge("Stopped", "warning");
  return run?.failed ? badge(`${count(run.failed, "document")} failed`, "warning") : badge("Finished");
}

function details(run) {
  if (!run) return h("p.muted.padded", "Its counts and failures are for keys that read every document.");
  const rest = run.failed - run.failures.length;
  return [
    h(
      "div.stack.padded",
      h("p", COUNTS.map((name) => `${number(run[name])} ${name}`).join(", ")),
      run.error && notice("warning", h("bdi", sentence(run.error))),
    ),
    run.failures.length > 0 && table(["Document", "Why it failed"], run.failures.map((it) => [h("bdi", it.document), h("bdi", it.cause)])),
    rest > 0 && h("p.muted.padded", `The output of the run names ${number(rest)} more.`),
  ];
}

function sourcePanel(collection, source) {
  const { name, locations, finished, succeeded, last_run: run } = source;
  const success = succeeded ? `The last that finished was on ${date(succeeded)}.` : "None has finished yet.";
  const about = [h("bdi", locations.join(", ")), locations.length > 0 && h("br"), `Last run on ${date(finished)}. `, succeeded !== finished && success];
  const actions = [state(source), linkButton("See its documents", link("collections", { id: collection.id, prefix: `${name}/` }))];
  return panel(name, { about, actions }, details(run));
}

export async function sourcesView(collection) {
  const sources = await get(collectionRoute(collection.id, "/sources"));
  if (sources.length) return sources.map((source) => sourcePanel(collection, source));
  const text = "To keep this collection in step with a folder, a Git repository, a bucket or a site, run llmgw-kb ingest with --source NAME.";
  return h("div.card", empty("collection", "No sources", text));
}
