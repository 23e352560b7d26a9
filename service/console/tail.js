// The newest events, and each new one as it enters the log.

import { call, isTemporary, waitToRetry } from "./api.js";
import { commandLine } from "./command-line.js";
import { h, render } from "./dom.js";
import { eventTable, pageLink, searchNotices, searchProgress } from "./event-list.js";
import { EventSearch, pageSize } from "./event-search.js";
import { count, counted, itemsIn, messageOf } from "./format.js";
import { monitor } from "./status.js";
import { follow } from "./stream.js";
import { badge, button, emptyState, muted, notice } from "./widgets.js";

/** @import { Gap, LoggedEvent, Status, Visit } from "./types.js" */

const drawMs = 250;
const restartNotice =
  "The log no longer has the events that were shown, as after a restore from a backup. The list has started over.";

class Tail {
  controls = h("div", { class: "actions" });
  list = h("div");
  #query;
  #types;
  /** Finds the first rows. The stream begins where it began. */
  #search = new EventSearch();
  /**
   * The newest events that the stream has brought since the rows last changed, oldest first.
   * @type {LoggedEvent[]}
   */
  #arrivals = [];
  #arrivalCount = 0;
  /** @type {LoggedEvent[]} */
  #rows = [];
  /** @type {Gap | undefined} */
  #gap;
  /** @type {boolean | undefined} */
  #isConnected;
  #isPaused = false;
  #isPointedAt = false;
  #hasRestarted = false;
  #refusal = "";
  #timer = 0;

  /** @param {URLSearchParams} query */
  constructor(query) {
    this.#query = query;
    this.#types = itemsIn(query.get("type") ?? "").map((type) => ["type", type]);
    this.list.onpointerenter = this.list.onpointerleave = ({ type }) => {
      this.#isPointedAt = type === "pointerenter";
      this.drawSoon();
    };
    this.list.addEventListener("focusout", () => this.drawSoon());
    this.#draw();
  }

  /** @param {AbortSignal} signal */
  async run(signal) {
    for (;;) {
      const from = (await this.#lastSeq(signal)) + 1;
      const criteria = new URLSearchParams([...this.#types, ["before_seq", String(from)]]);
      await this.#search.run(criteria, signal, () => {
        this.#rows = this.#search.events;
        this.#draw();
      });
      await follow({ types: this.#types, from, newest: this.#rows.at(0), signal }, this);
      this.#search = new EventSearch();
      this.#rows = [];
      this.#arrivals = [];
      this.#arrivalCount = 0;
      this.#gap = undefined;
      this.#hasRestarted = true;
      this.#draw();
    }
  }

  /** @param {AbortSignal} signal */
  async #lastSeq(signal) {
    for (; ; await waitToRetry()) {
      signal.throwIfAborted();
      try {
        return /** @type {Status} */ (await call("/v1/status")).log.last_seq;
      } catch (error) {
        if (!isTemporary(error)) throw error;
        this.#search.trouble = messageOf(error);
        this.#draw();
      }
    }
  }

  /** @param {LoggedEvent} event */
  event(event) {
    if (this.#arrivals.push(event) > pageSize) this.#arrivals.shift();
    this.#arrivalCount += 1;
    this.drawSoon();
  }

  /** @param {Gap} gap */
  gap(gap) {
    this.#gap = gap;
    this.drawSoon();
  }

  /** @param {boolean} isConnected */
  connection(isConnected) {
    this.#isConnected = isConnected;
    this.drawSoon();
  }

  /** @param {string} reason */
  refused(reason) {
    this.#refusal = reason;
    this.#draw();
  }

  drawSoon() {
    this.#timer ||= setTimeout(() => this.#draw(), drawMs);
  }

  /** Rows stay in place under the pointer and the keyboard's focus, so that one can be opened. */
  #isHeld() {
    const isInUse = this.#isPointedAt || this.list.querySelector(":focus-visible") !== null;
    return this.#isPaused || (isInUse && this.#rows.length > 0);
  }

  #draw() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    if (!this.#isHeld() && this.#arrivalCount > 0) {
      this.#rows = [...this.#arrivals.reverse(), ...this.#rows].slice(0, pageSize);
      this.#arrivals = [];
      this.#arrivalCount = 0;
    }
    const togglePause = () => {
      this.#isPaused = !this.#isPaused;
      this.#draw();
    };
    render(
      this.controls,
      !this.#refusal && [this.#state(), button(this.#isPaused ? "Resume" : "Pause", togglePause)],
    );
    render(this.list, this.#refusal ? notice(this.#refusal, "bad") : this.#content());
  }

  #state() {
    // A stream can stay open, and silent, while the service cannot reach its store.
    if (monitor.trouble || this.#search.trouble || this.#isConnected === false) {
      return badge("Reconnecting", "warn");
    }
    if (!this.#search.isDone) return badge("Searching", "plain");
    if (!this.#isConnected) return badge("Connecting", "plain");
    const waiting = `${count(this.#arrivalCount)} new`;
    if (this.#isPaused) return badge(`Paused, ${waiting}`, "plain");
    if (this.#arrivalCount === 0) return badge("Live", "good");
    return badge(`Paused while you are in the list, ${waiting}`, "plain");
  }

  #content() {
    const [search, rows, gap] = [this.#search, this.#rows, this.#gap];
    const beforeOldest = (rows.at(-1)?.seq ?? 0) - 1;
    const older =
      rows.length === pageSize && pageLink("Older", this.#query, { seq: `${beforeOldest}` });
    return [
      this.#hasRestarted && notice(restartNotice, "warn"),
      gap && notice(`Seq ${gap.from_seq} to ${gap.to_seq} had already left the log.`, "warn"),
      searchNotices(search),
      rows.length > 0 ? eventTable(rows) : search.isDone && this.#nothingYet(),
      search.isDone
        ? rows.length > 0 && h("footer", {}, muted(counted(rows.length, "event")), older)
        : searchProgress(search),
    ];
  }

  #nothingYet() {
    const restricted = this.#search.page?.restricted;
    if (this.#types.length === 0 && !restricted) {
      const publish = `echo '{"order":1}' | ${commandLine("pub", "--type", "order.paid")}`;
      const example = h("code", {}, publish);
      return emptyState("Waiting for events", "With a key in BUSWAY_KEY, publish one:", example);
    }
    const title = restricted ? "No match that your key may read" : "Waiting for a matching event";
    return emptyState(title, "The whole log was searched when this list was opened.");
  }
}

/**
 * @param {Visit} visit
 * @param {(error: unknown) => string} explain
 */
export function liveTail({ query, signal }, explain) {
  const tail = new Tail(query);
  monitor.addEventListener("update", () => tail.drawSoon(), { signal });
  tail.run(signal).catch((error) => tail.refused(explain(error)));
  return [h("header", {}, h("h2", {}, "Newest events"), tail.controls), tail.list];
}
