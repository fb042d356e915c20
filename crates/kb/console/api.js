// Calls to the service's public API. Each failure becomes an Error whose message is fit to show.

import { session, signOut } from "./session.js";

const BASE = new URL("../v1/", import.meta.url);
const UNREACHABLE = "The service cannot be reached. Check that llmgw-kb is running, and try again.";

export const collectionRoute = (id, below = "") => `collections/${encodeURIComponent(id)}${below}`;

function address(route, query = {}) {
  const url = new URL(route, BASE);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return url;
}

/** A header holds bytes, and an admin key may be any text. */
const bearer = (secret) => `Bearer ${String.fromCharCode(...new TextEncoder().encode(secret))}`;

export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** What a refusal says, whether it comes from the service, a model server or a proxy. */
export function causeIn(text) {
  const body = parsed(text);
  const message = body?.error?.message ?? body?.message ?? body?.error;
  return typeof message === "string" ? message : text.trim().slice(0, 300);
}

function outcome(status, text, secret) {
  const body = parsed(text);
  if (status === 200 && body !== undefined) return body;
  if (status === 401 && secret === session.secret) signOut("That key is no longer accepted. Enter another.");
  throw Object.assign(new Error(body?.error ? causeIn(text) : `The service answered ${status}: ${causeIn(text)}`), {
    status,
  });
}

/** `project` is the id of the project in which a personal key acts. */
export async function call(method, route, { query, body, project, secret = session.secret, ...options } = {}) {
  const headers = { Authorization: bearer(secret), "Content-Type": "application/json" };
  if (project) headers["X-Llmgw-Project"] = project;
  let response, text;
  try {
    const request = { method, headers, body: JSON.stringify(body), cache: "no-store", ...options };
    response = await fetch(address(route, query), request);
    text = await response.text();
  } catch (cause) {
    throw options.signal?.aborted ? cause : new Error(UNREACHABLE);
  }
  return outcome(response.status, text, secret);
}

export const get = (route, query, project) => call("GET", route, { query, project });

/** By XMLHttpRequest, since fetch cannot tell how much has been sent. */
export async function putFile(collection, name, file, onProgress) {
  const request = new XMLHttpRequest();
  await new Promise((resolve, reject) => {
    request.open("PUT", address(collectionRoute(collection, "/file"), { name }));
    request.setRequestHeader("Authorization", bearer(session.secret));
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.upload.onload = () => onProgress(1);
    request.onload = resolve;
    request.onerror = () => reject(new Error("The upload broke off: the service or the file cannot be reached."));
    request.send(file);
  });
  return outcome(request.status, request.responseText, session.secret);
}
