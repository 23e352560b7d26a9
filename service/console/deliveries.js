// A list of deliveries, by status and a page at a time.

import { call } from "./api.js";
import { deliveryActions, outcomeOf, showDelivery, statusBadge, statuses } from "./delivery.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { Pager } from "./pager.js";
import { isWithheld, progressOf, subscriptionLink, total } from "./progress.js";
import { may } from "./status.js";
import { button, card, due, emptyState, moment, notice, table } from "./widgets.js";

/** @import { Delivery, List, Subscription } from "./types.js" */
/** @typedef {"" | "waiting" | "queued" | "dead" | "denied" | "delivered"} Choice Empty means all but waiting. */

/** As many successes as the service remembers, so that the newest are on their first page. */
const pageSize = 100;

/** @type {Record<Choice, [string, string]>} */
const emptyStates = {
  "": ["No recent deliveries", "Failed deliveries and the latest successes appear here."],
  waiting: ["Nothing is waiting", "An event waits here until its first attempt has ended."],
  queued: ["Nothing is being retried", "A delivery waits here between its attempts."],
  dead: ["No dead letters", "A delivery ends here when it is refused for good, or out of retries."],
  denied: ["No denied deliveries", "A delivery ends here when a role or a policy forbids it."],
  delivered: ["Nothing was delivered yet", "The latest successes appear here."],
};

/**
 * How many the status counts. That can be more than the key may list.
 * @param {Subscription[]} subscriptions
 * @param {Choice} choice
 */
function countOf(subscriptions, choice) {
  const all = subscriptions.map(progressOf);
  const queued = total(all, "retrying");
  if (choice === "queued") return queued;
  if (choice === "waiting") return total(all, "backlog") - queued;
  if (choice) return total(all, choice);
  return queued + total(all, "dead") + total(all, "denied") + total(all, "delivered");
}

/**
 * Says why a whole list is shorter than the count that is shown with it.
 * @param {Subscription[]} subscriptions
 * @param {Choice} choice
 * @param {number} listed
 */
function shortfall(subscriptions, choice, listed) {
  const counted = countOf(subscriptions, choice);
  const hidden = "Deliveries of events that your key may not read are not listed.";
  if (subscriptions.some(isWithheld)) return hidden;
  // The other counts change too quickly to be compared, or cover more than is ever listed.
  const isComparable = listed === 0 || choice === "dead" || choice === "denied";
  if (counted <= listed || !isComparable) return "";
  const reasons = [
    !may("owner") && hidden,
    choice === "waiting" && "Events that have moved to the overflow are not listed.",
  ].filter(Boolean);
  return [`The latest count was ${count(counted)}.`, ...reasons].join(" ");
}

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
    h(
      "small",
      { class: "clip muted event-id", title: row.event_id },
      `Seq ${row.event_seq} · ${row.event_id}`,
    ),
  ];
  /** @param {Delivery} row */
  const timing = (row) => [
    moment(row.last_attempt_at),
    row.next_attempt_at && h("small", { class: "clip muted" }, "next ", due(row.next_attempt_at)),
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
  /** @type {Pager<Delivery>} */
  #pager = new Pager();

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
    const page = await this.#pager.load((cursor) => this.#read(cursor));
    const content = [this.#content(page, subscriptions), this.#pager.controls(page, refresh)];
    return card(title, content, this.#tabs(refresh));
  }

  /**
   * @param {string} cursor
   * @returns {Promise<List<Delivery>>}
   */
  async #read(cursor) {
    const query = { subscription: this.#subscription, status: this.status, cursor };
    /** @type {List<Delivery>} */
    const page = await call(
      `deliveries?${new URLSearchParams({ ...query, limit: `${pageSize}` })}`,
    );
    // A search for waiting deliveries can run out of time before it finds one.
    const goesOn = page.items.length === 0 && page.has_more && query.status === this.status;
    return goesOn ? this.#read(page.cursor) : page;
  }

  /**
   * @param {List<Delivery>} page
   * @param {Subscription[]} subscriptions
   */
  #content({ items, has_more }, subscriptions) {
    const isWhole = !has_more && this.#pager.isOnFirstPage;
    const caveat = isWhole && shortfall(subscriptions, this.status, items.length);
    if (items.length > 0) {
      const list = deliveryTable(items, subscriptions, !this.#subscription);
      return [
        caveat && !may("owner") && h("div", { "data-key": "caveat" }, notice(caveat, "info")),
        list,
      ];
    }
    return caveat ? emptyState("None to list", caveat) : emptyState(...emptyStates[this.status]);
  }

  /** @param {() => unknown} refresh */
  #tabs(refresh) {
    const tabs = this.#choices.map((choice) => {
      const onclick = () => {
        this.status = choice;
        this.#pager.rewind();
        refresh();
      };
      const attributes = {
        type: "button",
        "aria-pressed": String(choice === this.status),
        onclick,
      };
      return h("button", attributes, choice ? statuses[choice].name : "Recent");
    });
    return h("div", { class: "tabs", role: "group", "aria-label": "Status" }, tabs);
  }
}
