// Searches the log for one page of events, with as many requests as that takes.

import { isTemporary, send, waitToRetry } from "./api.js";
import { messageOf } from "./format.js";
import { elementsOf, memberOf } from "./json-text.js";

/** @import { EventPage, LoggedEvent } from "./types.js" */

export const pageSize = 100;

export class EventSearch {
  /**
   * In the order of the search.
   * @type {LoggedEvent[]}
   */
  events = [];
  /**
   * The latest answer.
   * @type {EventPage | undefined}
   */
  page;
  isDone = false;
  /** Whether it stopped before the end of its range, because it had a page. */
  hasMore = false;
  /** Why the latest request failed. It is being sent again. */
  trouble = "";

  /**
   * Throws when the service refuses the query itself, or the signal is aborted.
   * @param {URLSearchParams} criteria
   * @param {AbortSignal} signal
   * @param {() => void} changed
   */
  async run(criteria, signal, changed) {
    const query = new URLSearchParams([...criteria, ["limit", String(pageSize)]]);
    while (!this.isDone) {
      signal.throwIfAborted();
      if (this.page) query.set("cursor", this.page.cursor);
      try {
        this.#take(await (await send(`events?${query}`, { signal })).text());
      } catch (error) {
        if (!isTemporary(error)) throw error;
        this.trouble = messageOf(error);
      }
      changed();
      if (this.trouble) await waitToRetry();
    }
  }

  /** @param {string} answer */
  #take(answer) {
    /** @type {EventPage} */
    const page = JSON.parse(answer);
    const found = elementsOf(memberOf(answer, "items"));
    this.events.push(...found.map((json, index) => ({ seq: page.items[index].Seq, json })));
    this.hasMore = this.events.splice(pageSize).length > 0 || page.has_more;
    this.isDone = this.events.length === pageSize || !page.has_more;
    this.page = { ...page, items: [] };
    this.trouble = "";
  }
}

/**
 * The event's JSON, or "" if the log does not hold it or the key may not read it.
 * @param {number} seq
 */
export async function readEvent(seq) {
  const answer = await send(`events?since_seq=${seq}&before_seq=${seq + 1}&limit=1`);
  return elementsOf(memberOf(await answer.text(), "items")).at(0) ?? "";
}
