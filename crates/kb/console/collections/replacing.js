// An upload replaces a document whole, with its own readers. Losing those would open it to everyone.

import { collectionRoute, get } from "../api.js";
import { existing } from "../restrictions/readers.js";
import { readersOf } from "../restrictions/why.js";
import { session } from "../session.js";

/** The `readers` to send with a file of this name. Only an admin key is told them: for another, they are `unknown`. */
export async function readersToKeep(collection, name) {
  const [old] = await get(collectionRoute(collection, "/documents"), { from: name, limit: 1, hidden: true });
  if (old?.name !== name || !old.restricted) return {};
  if (!session.isAdmin) return { unknown: true };
  const own = (await readersOf(collection, name)).conditions.find(({ prefix }) => prefix === null);
  return { readers: own && existing(own.readers) };
}
