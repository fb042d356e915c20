// How numbers, times and the catalog's names are put into words.

export const number = (value) => value.toLocaleString("en");
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const date = (seconds) => new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const day = (seconds) => new Date(seconds * 1000).toLocaleDateString(undefined, { dateStyle: "medium" });
export const timeOfDay = (seconds) => new Date(seconds * 1000).toLocaleTimeString(undefined, { timeStyle: "short" });

const UNITS = { s: "second", m: "minute", h: "hour", d: "day" };

/** A length of time as the API writes it, such as `30d`. */
export const period = (text) => count(Number(text.slice(0, -1)), UNITS[text.at(-1)]);

export function duration(milliseconds) {
  if (milliseconds >= 1000) return `${(milliseconds / 1000).toFixed(1)}\u00a0s`;
  if (milliseconds < 0.1) return "<\u00a00.1\u00a0ms";
  return `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)}\u00a0ms`;
}

/** The API's messages start in lower case and have no full stop. One that starts with a path keeps its case. */
export function sentence(message) {
  const text = message.replace(/^[a-z](?=[a-z]*[ :])/, (first) => first.toUpperCase());
  return /[.?!]$/.test(text) ? text : `${text}.`;
}

export const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1);
export const parentOf = (path) => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const depthOf = (path) => path.split("/").length - 1;
export const levelOf = (path) => ["Organisation", "Team", "Project"][depthOf(path)];
export const holderOf = (key) => key.scope ?? (key.admin ? `admin ${key.admin}` : `user ${key.user}`);
export const keyName = (key) => key.label || key.id;

/** Where a default comes from, as seen from `place`. */
export function originOf(origin, place) {
  if (origin.startsWith("key:")) return "set on the key";
  if (origin.startsWith("user:")) return `set on the user ${origin.slice("user:".length)}`;
  return origin === place ? "set here" : `inherited from ${origin}`;
}
