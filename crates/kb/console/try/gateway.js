// Talks to the gateway, as any client of it would. The admin key never goes there.

import { call, causeIn, parsed } from "../api.js";
import { session } from "../session.js";

/**
 * Runs `use` with a key that the gateway accepts for this standpoint. For the administrator, that is a
 * read-only key of the same place or user, which is made now and revoked as soon as `use` is done.
 * It expires too, in case the browser crashes first.
 */
export async function withKey({ place, key }, use, onUnrevoked) {
  if (!session.isAdmin) return use(session.secret);
  const holder = key?.user ? { user: key.user } : { scope: place };
  const made = await call("POST", "keys", { body: { ...holder, label: "Console: for one answer", expires: "10m" } });
  const revoke = () => call("DELETE", `keys/${made.id}`, { keepalive: true }).catch(() => onUnrevoked(made.id));
  addEventListener("pagehide", revoke);
  try {
    return await use(made.key);
  } finally {
    removeEventListener("pagehide", revoke);
    await revoke();
  }
}

async function send(route, secret, { headers, ...request }) {
  const base = session.me.gateway_url;
  let response;
  try {
    response = await fetch(`${base}/${route}`, {
      ...request,
      headers: { ...headers, Authorization: `Bearer ${secret}` },
      credentials: "omit",
      redirect: "error",
    });
  } catch (cause) {
    if (request.signal.aborted) throw cause;
    // A browser does not tell a page which of the two it was.
    throw new Error(`The gateway at ${base} cannot be reached from this browser, or its CORS policy does not allow ${location.origin}.`);
  }
  if (response.ok) return response;
  throw new Error(`The gateway answered ${response.status} for /${route}: ${causeIn(await response.text())}`);
}

export async function listModels(secret, signal) {
  const advice = "Name a chat model under Options.";
  const response = await send("models", secret, { signal });
  const listed = parsed(await response.text())?.data;
  const names = Array.isArray(listed) ? listed.map((model) => model?.id).filter((id) => typeof id === "string") : [];
  if (!names.length) throw new Error(`The gateway lists no models. ${advice}`);
  return names;
}

export function startChat(secret, { headers, body }, signal) {
  const ours = { "Content-Type": "application/json", "X-Llmgw-Sources": "body" };
  return send("chat/completions", secret, { method: "POST", headers: { ...headers, ...ours }, body: JSON.stringify(body), signal });
}

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const next = () => reader.read().catch(() => ({ done: true }));
  let rest = "";
  for (let piece = await next(); !piece.done; piece = await next()) {
    const whole = (rest + piece.value).split(/\r?\n/);
    rest = whole.pop();
    yield* whole;
  }
}

function chunkIn(text) {
  const chunk = parsed(text);
  if (!chunk) throw new Error("The model server sent something that is not a chat completion.");
  if (chunk.error) throw new Error(`The model server failed: ${causeIn(text)}`);
  return chunk;
}

/** The chunks of a streamed answer, or the whole of one that the server did not stream. */
export async function* chunks(response) {
  if (!response.headers.get("Content-Type")?.includes("event-stream")) return yield chunkIn(await response.text());
  let isFinished = false;
  for await (const line of lines(response)) {
    const data = line.startsWith("data:") && line.slice("data:".length).trim();
    if (data === "[DONE]") return;
    if (!data) continue;
    const chunk = chunkIn(data);
    isFinished ||= Boolean(chunk.choices?.[0]?.finish_reason);
    yield chunk;
  }
  if (!isFinished) throw new Error("The answer broke off before its end.");
}
