// Uploads files a few at a time, and shows how each went. They go on while other pages are open.

import { putFile } from "../api.js";
import { session } from "../session.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { button, notice } from "../ui/widgets.js";
import { count, sentence } from "../ui/words.js";
import { chosenFiles, droppedFiles } from "./files.js";

const AT_ONCE = 3;
/** Files that went well make way for later ones. Those that did not stay until they are cleared. */
const SUCCESSES_SHOWN = 5;
const RELOAD_EVERY_MS = 2000;

class Uploads {
  #collection;
  #waiting = [];
  #pendingNames = new Set();
  #active = 0;
  #added = 0;
  #refused = 0;
  #reloaded = 0;
  #summary = h("strong", { role: "status" });
  #control = button("", () => this.#stopOrClear(), "quiet");
  #problems = h("ul");
  #current = h("ul");
  #successes = h("ul");
  element = h(
    "section.card.uploads",
    { hidden: true, "aria-label": "Uploads" },
    h("header", this.#summary, this.#control),
    h("div.rows", this.#current, this.#problems, this.#successes),
  );
  onChange = () => {};

  constructor(collection) {
    this.#collection = collection;
    addEventListener("beforeunload", (event) => this.#active && event.preventDefault());
  }

  add(files) {
    for (const item of files) {
      if (this.#pendingNames.has(item.name)) this.#refuse(item, "Another file of this name is being uploaded.");
      else {
        this.#pendingNames.add(item.name);
        this.#waiting.push(item);
      }
    }
    this.#advance();
  }

  #advance() {
    while (this.#active < AT_ONCE && this.#waiting.length) {
      const item = this.#waiting.shift();
      this.#active++;
      this.#send(item).finally(() => this.#finished(item));
    }
    const left = this.#active + this.#waiting.length;
    const parts = [left && `${left} to go`, `${this.#added} stored`, this.#refused && `${this.#refused} refused`];
    fill(this.#summary, parts.filter(Boolean).join(", "));
    fill(this.#control, this.#waiting.length ? "Cancel the rest" : "Clear");
    this.element.hidden = !left && !this.#added && !this.#refused;
  }

  #finished({ name }) {
    this.#active--;
    this.#pendingNames.delete(name);
    this.#advance();
    if (this.#active && Date.now() - this.#reloaded < RELOAD_EVERY_MS) return;
    this.#reloaded = Date.now();
    this.onChange();
  }

  #stopOrClear() {
    if (!this.#waiting.length) {
      this.#added = this.#refused = 0;
      fill(this.#problems);
      fill(this.#successes);
    }
    for (const { name } of this.#waiting.splice(0)) this.#pendingNames.delete(name);
    this.#advance();
  }

  async #send(item) {
    const { name, file } = item;
    const limit = session.me.max_file_bytes;
    if (!file) return this.#refuse(item, "The browser cannot open it.");
    // The service would hang up on a far larger file, before a browser could read the cause.
    if (file.size > limit) return this.#refuse(item, `Too large: the limit is ${limit / 2 ** 20} MiB.`);
    const bar = h("progress", { value: 0, "aria-label": name });
    const state = h("span", "Sending…");
    const sending = this.#current.appendChild(row("busy", "upload", name, state, bar));
    const onProgress = (share) => {
      fill(state, share < 1 ? `Sending, ${Math.floor(share * 100)}%` : "Reading and embedding…");
      if (share < 1) bar.value = share;
      else bar.removeAttribute("value");
    };
    try {
      const { passages, warning } = await putFile(this.#collection, name, file, onProgress);
      this.#added++;
      const size = count(passages, "passage");
      if (warning) this.#problems.append(row("warning", "alert", name, `${size}, but ${warning}.`));
      else this.#successes.prepend(row("good", "check", name, size));
      this.#successes.children[SUCCESSES_SHOWN]?.remove();
    } catch (error) {
      this.#refuse(item, sentence(error.message), !error.status || error.status >= 500);
    }
    sending.remove();
  }

  #refuse(item, cause, mayPass = false) {
    const retry = () => {
      refusal.remove();
      this.#refused--;
      this.add([item]);
    };
    const refusal = row("error", "alert", item.name, cause, mayPass && button("Try again", retry));
    this.#refused++;
    this.#problems.append(refusal);
  }
}

const row = (kind, symbol, name, state, more) => h(`li.${kind}`, icon(symbol), h("bdi", name), h("div.state", state, more));

const byCollection = new Map();

export function uploadArea({ id }, onChange) {
  if (!byCollection.has(id)) byCollection.set(id, new Uploads(id));
  const uploads = Object.assign(byCollection.get(id), { onChange });
  const remark = h("div.slot");
  const add = (files) => {
    fill(remark, !files.length && notice("warning", "There were no files in that. Hidden ones are passed over."));
    uploads.add(files);
  };
  const chooser = (label, attributes) => {
    const input = h("input", { type: "file", hidden: true, ...attributes });
    input.addEventListener("change", () => {
      add(chosenFiles(input));
      input.value = "";
    });
    return [input, button(label, () => input.click())];
  };
  const highlight = (isOver) => zone.classList.toggle("is-over", isOver);
  const zone = h(
    "div.drop",
    {
      ondragover: () => highlight(true),
      ondragleave: () => highlight(false),
      ondrop(event) {
        highlight(false);
        droppedFiles(event.dataTransfer).then(add);
      },
    },
    icon("upload"),
    h("div", h("strong", "Drop files or folders here"), h("p.muted.small", "PDF, Word, PowerPoint, Excel, CSV, HTML, Markdown, mail, code or other text. A file replaces the document of the same name.")),
    h("div.actions", chooser("Choose files", { multiple: true }), chooser("Choose a folder", { webkitdirectory: true })),
  );
  return [zone, remark, uploads.element];
}
