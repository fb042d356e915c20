// A list that the service gives by name, a page at a time.

import { fill, h } from "./dom.js";
import { button, failure } from "./widgets.js";

/** `fetchPage(from, limit)` gives items with a `name`, and `draw` is given all that are on show. */
export function pagedByName(fetchPage, draw, size = 100) {
  const element = h("div.gradual", { tabindex: -1 });
  const focus = () => element.focus({ preventScroll: true });
  let latest;

  /** Shows the page of names with this prefix that follows the items in `before`. */
  async function load(prefix = "", before = []) {
    const turn = (latest = Symbol());
    try {
      const page = await fetchPage(before.length ? `${before.at(-1).name}\0` : prefix, size + 1);
      if (turn !== latest) return;
      const matching = page.filter(({ name }) => name.startsWith(prefix));
      const shown = [...before, ...matching.slice(0, size)];
      const more = matching.length > size && h("div.more", button("Show more", () => load(prefix, shown).then(focus)));
      fill(element, draw(shown), more);
    } catch (error) {
      if (turn === latest) fill(element, h("div.padded", failure(error)));
    }
  }

  return { element, load, focus };
}
