// Readers, which the API writes as `group:NAME`, `user:NAME` or `scope:PATH`, in plain words. For the administrator.

import { session } from "../session.js";
import { h } from "../ui/dom.js";

export function parts(reader) {
  const at = reader.indexOf(":");
  return { kind: reader.slice(0, at), name: reader.slice(at + 1) };
}

/** A scope that has been removed stays in a list by its id, and is nobody. */
export const existing = (readers) =>
  readers.filter((reader) => parts(reader).kind !== "scope" || session.me.places.some(({ path }) => path === parts(reader).name));

export const joined = (items, between) => items.map((item, at) => [at > 0 && between, item]);

/** Follows "is". */
export function described(reader) {
  const { kind, name } = parts(reader);
  const named = h("strong", h("bdi", name));
  return { group: ["in the group ", named], user: ["the user ", named], scope: ["within the scope ", named] }[kind];
}

export const anyOf = (readers) => joined(readers.map(described), ", or ");

export const covered = (prefix) => (prefix ? ["names that start with ", h("code.prefix", h("bdi", prefix))] : "every document");
