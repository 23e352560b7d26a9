// A list of deliveries, by status and a page at a time.

import { call } from "./api.js";
import { deliveryActions, outcomeOf, showDelivery, statusBadge, statusNames } from "./delivery.js";
import { h } from "./dom.js";
import { subscriptionLink } from "./progress.js";
import { actions, button, card, emptyState, moment, muted, table } from "./widgets.js";

/** @import { Delivery, List, Subscription } from "./types.js" */
/** @typedef {Delivery["status"] | ""} Choice Empty means all. */

/** As many successes as the service remembers, so that the newest are on their first page. */
const pageSize = 100;

/** @type {Record<Choice, [string, string]>} */
const emptyStates = {
  "": ["No deliveries yet", "Failed deliveries and the latest successes appear here."],
  queued: ["Nothing is being retried", "A delivery waits here between its attempts."],
  dead: ["No dead letters", "A delivery ends here when it is refused for good, or out of retries."],
  denied: ["No denied deliveries", "A delivery ends here when a role or a policy forbids it."],
  delivered: ["Nothing was delivered yet", "The latest successes appear here."],
};

/**
 * @param {Delivery[]} deliveries
 * @param {Subscription[]} subscriptions
 * @param {boolean} isMixed Whether they can be of several subscriptions.
 */
function deliveryTable(deliveries, subscriptions, isMixed) {
  // The API lists successes last, and the oldest first.
  const successes = deliveries.filter(({ status }) => status === "delivered").reverse();
  const failures = deliveries.filter(({ status }) => status !== "delivered");
  const rows = [...failures, ...successes].flatMap((delivery) => {
    const owner = subscriptions.find(({ id }) => id === delivery.subscription);
    return owner ? [{ ...delivery, owner }] : [];
  });
  /** @param {Delivery} row */
  const event = (row) => [
    button(row.event_type, () => showDelivery(row), "link mono"),
    h("small", { class: "clip muted" }, `Seq ${row.event_seq}`),
  ];
  /** @param {Delivery} row */
  const timing = (row) => [
    moment(row.last_attempt_at),
    row.next_attempt_at &&
      h("small", { class: "clip muted" }, "next ", moment(row.next_attempt_at)),
  ];
  return table(rows, (row) => `${row.id} ${row.status}`, [
    ["Event", event, "lead"],
    isMixed ? ["Subscription", (row) => subscriptionLink(row.owner)] : ["Status", statusBadge],
    ["Last outcome", outcomeOf, "prose"],
    ["Attempts", (row) => row.attempts, "number"],
    ["Last attempt", timing],
    ["Actions", (row) => deliveryActions(row, row.owner), "controls"],
  ]);
}

export class Deliveries {
  #choices;
  #subscription;
  /**
   * The cursor of each page up to the one that is shown, except the first page.
   * @type {string[]}
   */
  #cursors = [];

  /**
   * @param {Choice[]} choices
   * @param {string} subscription Empty means all.
   */
  constructor(choices, subscription) {
    this.#choices = choices;
    this.#subscription = subscription;
    this.status = choices[0];
  }

  /**
   * @param {string} title
   * @param {Subscription[]} subscriptions
   * @param {() => unknown} refresh Called when the user chooses another status or page.
   */
  async view(title, subscriptions, refresh) {
    const { items, cursor } = await this.#load();
    const content =
      items.length === 0
        ? emptyState(...emptyStates[this.status])
        : deliveryTable(items, subscriptions, !this.#subscription);
    return card(title, [content, this.#pager(cursor, refresh)], this.#tabs(refresh));
  }

  /** @returns {Promise<List<Delivery>>} */
  async #load() {
    const cursors = this.#cursors;
    const query = new URLSearchParams({
      subscription: this.#subscription,
      status: this.status,
      limit: String(pageSize),
      cursor: cursors.at(-1) ?? "",
    });
    /** @type {List<Delivery>} */
    const page = await call(`deliveries?${query}`);
    // The user may have chosen another page or status meanwhile.
    if (cursors !== this.#cursors) return this.#load();
    // A later page can empty while it is shown.
    return page.items.length === 0 && this.#cursors.pop() ? this.#load() : page;
  }

  /** @param {() => unknown} refresh */
  #tabs(refresh) {
    const tabs = this.#choices.map((choice) => {
      const onclick = () => {
        this.status = choice;
        this.#cursors = [];
        refresh();
      };
      const attributes = {
        type: "button",
        "aria-pressed": String(choice === this.status),
        onclick,
      };
      return h("button", attributes, choice ? statusNames[choice] : "All");
    });
    return h("div", { class: "tabs", role: "group", "aria-label": "Status" }, tabs);
  }

  /**
   * @param {string} next
   * @param {() => unknown} refresh
   */
  #pager(next, refresh) {
    const cursors = this.#cursors;
    if (!next && cursors.length === 0) return null;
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
    const turns = actions(previous, turn("Next", next !== "" && [...cursors, next]));
    return h("footer", {}, muted(`Page ${cursors.length + 1}`), turns);
  }
}
