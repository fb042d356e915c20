// Whom a question can be asked as: a scope that the key governs or, for the administrator, another key.

import { get } from "../api.js";
import { session } from "../session.js";
import { keyName } from "../ui/words.js";

/** Each has its `place`, the `key` that asks from there if there is one, and `as`, which names both to the API. */
export async function standpoints() {
  const at = (place, key) => ({
    id: `${place} ${key?.id}`,
    place,
    key,
    label: key && session.isAdmin ? `${keyName(key)} at ${place}` : place,
    as: { place, key_id: session.isAdmin ? key?.id : undefined },
  });
  const places = session.governed.map(({ path }) => at(path, session.me.key));
  if (!session.isAdmin) return places;
  const [keys, members] = await Promise.all([get("keys"), get("members")]);
  const memberships = Map.groupBy(members, (member) => member.user);
  const placesOf = (key) => (key.scope ? [key.scope] : (memberships.get(key.user) ?? []).map((it) => it.project));
  return [...places, ...keys.filter((key) => !key.expired).flatMap((key) => placesOf(key).map((place) => at(place, key)))];
}
