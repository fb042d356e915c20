// The chat request behind a question, and how to write it in a shell or in Python. No key is in any of them.

import { fill, h } from "../ui/dom.js";
import { copyButton, panel } from "../ui/widgets.js";

const escaped = (path) => path.split("/").map(encodeURIComponent).join("/");

/** A header is one line of ASCII, and the gateway does not percent-decode this one. */
const asciiJson = (text) =>
  text.replace(/[\t\r\n]/g, " ").replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

export function chatRequest({ standpoint, query }, model) {
  const headers = {};
  if (query.collections.length) headers["X-Llmgw-Knowledge"] = query.collections.map(escaped).join(",");
  if (query.k) headers["X-Llmgw-Knowledge-K"] = String(query.k);
  if (query.filter) headers["X-Llmgw-Knowledge-Filter"] = asciiJson(query.filter);
  if (standpoint.key?.user) headers["X-Llmgw-Project"] = escaped(standpoint.place);
  const messages = [...query.earlier, query.question].map((content) => ({ role: "user", content }));
  if (query.answer) messages.splice(-1, 0, { role: "assistant", content: query.answer });
  return { headers, body: { model, messages, stream: true } };
}

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl(base, { headers, body }) {
  const lines = Object.entries({ "Content-Type": "application/json", ...headers }).map(
    ([name, value]) => `-H ${shellWord(`${name}: ${value}`)}`,
  );
  const start = ["curl -iN", shellWord(`${base}/chat/completions`), '-H "Authorization: Bearer $LLMGW_KEY"'];
  return [...start, ...lines, `-d ${shellWord(JSON.stringify(body))}`].join(" \\\n  ");
}

function python(base, { headers, body }) {
  // A JSON string is a Python string too.
  const text = JSON.stringify;
  const block = (items) => items.map((item) => `        ${item},\n`).join("");
  const extra = block(Object.entries(headers).map(([name, value]) => `${text(name)}: ${text(value)}`));
  const messages = block(body.messages.map(({ content }) => `{"role": "user", "content": ${text(content)}}`));
  return `import os
from openai import OpenAI

client = OpenAI(base_url=${text(base)}, api_key=os.environ["LLMGW_KEY"])
stream = client.chat.completions.create(
    model=${text(body.model)},
    messages=[
${messages}    ],
${extra && `    extra_headers={\n${extra}    },\n`}    stream=True,
)
for chunk in stream:
    for choice in chunk.choices:
        print(choice.delta.content or "", end="", flush=True)`;
}

const LANGUAGES = new Map([
  ["curl", curl],
  ["OpenAI SDK", python],
]);
let language = "curl";

/** `setModel` writes it again, once the gateway has said which model answers. */
export function codePanel(base, asked) {
  let model = asked.model || "MODEL";
  const code = h("pre", { tabindex: 0, role: "region", "aria-label": "Code" });
  const write = () => fill(code, LANGUAGES.get(language)(base, chatRequest(asked, model)));
  const choice = (name) => {
    const onchange = () => {
      language = name;
      write();
    };
    return h("label", h("input", { type: "radio", name: "language", checked: name === language, onchange }), name);
  };
  const { key, place } = asked.standpoint;
  const element = panel(
    "The same request",
    { actions: copyButton(code) },
    h(
      "div.stack.padded",
      h("div.segments", { role: "radiogroup", "aria-label": "Language" }, [...LANGUAGES.keys()].map(choice)),
      write(),
      h("p.muted.small", "Set ", h("code", "LLMGW_KEY"), key ? ` to the key ${key.id}.` : ` to a key of ${place}.`),
    ),
  );
  return {
    element,
    setModel(name) {
      model = name;
      write();
    },
  };
}
