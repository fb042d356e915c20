// A table of keys.

import { link } from "../links.js";
import { h } from "../ui/dom.js";
import { badge, gradually, table } from "../ui/widgets.js";
import { date, holderOf, keyName } from "../ui/words.js";
import { revokeKey } from "./dialogs.js";

export function keyTable(keys, { showsHolder = true } = {}) {
  const columns = ["Key", showsHolder && "Belongs to", "May", "Made.when", ".tools"].filter(Boolean);
  const row = (key) =>
    [
      h("div", key.label && h("div", h("bdi", key.label)), h("code.id", key.id)),
      showsHolder && holderOf(key),
      key.expired ? badge("Expired") : key.write ? badge(key.admin ? "Administer" : "Write", "warning") : badge("Read"),
      h("span.muted", date(key.created), key.expires && h("div", `until ${date(key.expires)}`)),
      h(
        "div.actions",
        !key.admin && !key.expired && h("a.button.quiet", { href: link("try", { key: key.id }), "aria-label": `Ask as ${keyName(key)}` }, "Ask as"),
        h("button.button.quiet.risky", { type: "button", onclick: () => revokeKey(key), "aria-label": `Revoke ${keyName(key)}` }, "Revoke"),
      ),
    ].filter(Boolean);
  return gradually(keys, (shown) => table(columns, shown.map(row)));
}
