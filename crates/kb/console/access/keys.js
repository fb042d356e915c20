// A table of keys.

import { link } from "../links.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { badge, gradually, rowButton, table } from "../ui/widgets.js";
import { date, day, holderOf, keyName, timeOfDay } from "../ui/words.js";
import { changeKey, revokeKey } from "./dialogs.js";

const SOON_SECONDS = 7 * 24 * 3600;

function expiry({ expires, expired }) {
  if (!expires) return h("span.muted", "Never");
  if (expired) return h("span", { title: date(expires) }, badge("Expired", "danger"));
  if (expires - Date.now() / 1000 > SOON_SECONDS) return h("span", { title: date(expires) }, day(expires));
  return h("span.soon", badge(day(expires), "warning"), " ", h("span.id", timeOfDay(expires)));
}

export function keyTable(keys, { showsHolder = true } = {}) {
  const columns = ["Key", showsHolder && "Belongs to", "May", "Expires.when", ".tools"].filter(Boolean);
  const row = (key) =>
    [
      h(
        "div",
        h("div.badges", key.label && h("bdi", key.label), session.uses(key) && badge("In use here", "accent")),
        h("code.id", key.id),
        h("div.id", { title: date(key.created) }, `Made ${day(key.created)}`),
      ),
      showsHolder && holderOf(key),
      key.write ? badge(key.admin ? "Administer" : "Write", "warning") : badge("Read"),
      expiry(key),
      h(
        "div.actions",
        !key.admin && !key.expired && h("a.button.quiet", { href: link("try", { key: key.id }), "aria-label": `Ask as ${keyName(key)}` }, "Ask as"),
        rowButton("Change", keyName(key), () => changeKey(key)),
        rowButton("Revoke", keyName(key), () => revokeKey(key), "risky"),
      ),
    ].filter(Boolean);
  return gradually(keys, (shown) => table(columns, shown.map(row)));
}
