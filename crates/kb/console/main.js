// The frame around the pages, and which page is in it.

import { accessPage } from "./access/page.js";
import { get } from "./api.js";
import { collectionsPage } from "./collections/page.js";
import { go, here, link } from "./links.js";
import { session, signOut } from "./session.js";
import { signInPage } from "./sign-in.js";
import { themeButton } from "./theme.js";
import { tryPage } from "./try/page.js";
import { fill, h } from "./ui/dom.js";
import { button, empty, iconButton, logo } from "./ui/widgets.js";
import { holderOf, sentence } from "./ui/words.js";

const PAGES = new Map([
  ["try", { title: "Try a question", draw: tryPage }],
  ["collections", { title: "Collections", draw: collectionsPage }],
  ["access", { title: "Access", draw: accessPage }],
]);

const main = h("main", { tabindex: -1 });
const who = h("span.who");
const tabs = [...PAGES].map(([page, { title }]) => h("a", { href: link(page), "data-page": page }, title));
const bar = h(
  "header.bar",
  button("Skip to content", () => main.focus(), "skip"),
  logo(),
  h("nav", { "aria-label": "Pages" }, tabs),
  h("div.bar-end", who, themeButton(), iconButton("leave", "Sign out", () => signOut())),
);

let latest;

async function show() {
  if (!session.secret) return;
  const { page: wanted, params } = here();
  const page = PAGES.has(wanted) ? wanted : "try";
  const { title, draw } = PAGES.get(page);
  const turn = (latest = Symbol());
  if (!main.isConnected) fill(document.body, bar, main);
  for (const tab of tabs) tab.ariaCurrent = tab.dataset.page === page ? "page" : null;
  document.title = `${title} · llmgw`;
  main.ariaBusy = true;

  let content;
  try {
    session.me = await get("me");
    const { key, admin_key: named } = session.me;
    who.textContent = key ? `${holderOf(key)} · ${key.write ? "writes" : "reads"}` : `Administrator${named ? ` · ${named.admin}` : ""}`;
    content = await draw(params);
  } catch (error) {
    content = empty("alert", "This page cannot be shown", sentence(error.message), button("Try again", () => go()));
  }
  if (turn !== latest) return;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  main.ariaBusy = null;
  // A list that was chosen from stays under the pointer.
  if (!document.activeElement?.closest(".chooser")) scrollTo(0, 0);
  fill(main, content);
  const start = main.querySelector("[data-start]");
  if (start) start.focus();
  else main.focus({ preventScroll: true });
}

addEventListener("hashchange", show);
// A file dropped beside its target would otherwise replace the console.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

if (session.secret) show();
else {
  fill(document.body, signInPage(show));
  document.querySelector("input").focus();
}
