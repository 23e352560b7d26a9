// Moves through a list of the API, a page at a time.

import { h } from "./dom.js";
import { actions, muted } from "./widgets.js";

/** @import { List } from "./types.js" */

/** @template Item */
export class Pager {
  /**
   * The cursor of each page up to the one that is shown, except the first page.
   * @type {string[]}
   */
  #cursors = [];

  get isOnFirstPage() {
    return this.#cursors.length === 0;
  }

  rewind() {
    this.#cursors = [];
  }

  /**
   * @param {(cursor: string) => Promise<List<Item>>} read
   * @returns {Promise<List<Item>>}
   */
  async load(read) {
    const cursors = this.#cursors;
    const page = await read(cursors.at(-1) ?? "");
    // The user may have chosen another page meanwhile.
    if (cursors !== this.#cursors) return this.load(read);
    // A later page can empty while it is shown.
    const isPastEnd = page.items.length === 0 && !page.has_more;
    return isPastEnd && this.#cursors.pop() ? this.load(read) : page;
  }

  /**
   * @param {List<Item>} page
   * @param {() => unknown} refresh
   */
  controls({ cursor, has_more }, refresh) {
    const cursors = this.#cursors;
    if (!has_more && cursors.length === 0) return null;
    /** @type {(label: string, to: string[] | false) => HTMLElement} */
    const turn = (label, to) => {
      const onclick = () => {
        this.#cursors = to || cursors;
        refresh();
      };
      return h(
        "button",
        { type: "button", class: "small", "aria-disabled": String(!to), onclick },
        label,
      );
    };
    const previous = turn("Previous", cursors.length > 0 && cursors.slice(0, -1));
    const turns = actions(previous, turn("Next", has_more && [...cursors, cursor]));
    return h("footer", {}, muted(`Page ${cursors.length + 1}`), turns);
  }
}
