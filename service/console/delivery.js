// One delivery: its outcome, its event, and what can be done about it.

import { ApiError, call, post, send } from "./api.js";
import { attemptList } from "./attempts.js";
import { ask, show } from "./dialogs.js";
import { h } from "./dom.js";
import { readEvent } from "./event-search.js";
import { jsonBlock } from "./json-text.js";
import { may, monitor } from "./status.js";
import { actions, badge, button, due, facts, moment, notice, toast } from "./widgets.js";

/** @import { Delivery, Fate, List, Subscription } from "./types.js" */
/** @import { Tone } from "./widgets.js" */

/** @type {Record<Delivery["status"], {name: string, tone: Tone, meaning?: string, verb?: string}>} */
export const statuses = {
  waiting: { name: "Waiting", tone: "info", meaning: "No attempt has ended yet." },
  queued: { name: "Retrying", tone: "warn", verb: "Retry now" },
  delivered: { name: "Delivered", tone: "good", verb: "Send again" },
  dead: { name: "Dead", tone: "bad", verb: "Redrive" },
  denied: {
    name: "Denied",
    tone: "plain",
    meaning: "A role or a policy forbids it.",
    verb: "Redrive",
  },
  filtered: {
    name: "Filtered out",
    tone: "plain",
    meaning: "The filter does not match, or the subscription is newer than the event.",
  },
  discarded: {
    name: "Discarded",
    tone: "plain",
    meaning: "It was dead or denied, and was purged.",
  },
  unknown: { name: "Finished", tone: "plain", meaning: "Its outcome is no longer on record." },
};

/** @param {Delivery} delivery */
export function statusBadge({ status, attempts }) {
  if (status === "queued" && attempts === 0) return badge("Queued", "info");
  return badge(statuses[status].name, statuses[status].tone);
}

/** @param {Delivery} delivery */
export function statusMeaning({ status, next_attempt_at, last_error }) {
  if (next_attempt_at) return ["Next attempt ", due(next_attempt_at)];
  return statuses[status].meaning ?? (status === "dead" && last_error);
}

/** @param {Delivery} delivery */
export function outcomeOf({ status, last_status, last_error }) {
  if (last_error && status !== "delivered") return last_error;
  if (last_status) return `HTTP ${last_status}`;
  // A pull subscription's attempts have no HTTP status.
  return status === "delivered" ? "Acknowledged" : "None yet";
}

/**
 * There is none once the event has left the log.
 * @param {Delivery} delivery
 */
async function fateOf({ id, subscription, event_seq }) {
  try {
    /** @type {List<Fate>} */
    const { items } = await call(`deliveries?event_seq=${event_seq}&subscription=${subscription}`);
    return items.find((fate) => fate.id === id);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
}

/** @param {Delivery} listed */
export async function showDelivery(listed) {
  const event = await readEvent(listed.event_seq);
  const fate = await fateOf(listed);
  const delivery = fate ?? listed;
  const eventPage = h("a", { href: `#/events/${listed.event_seq}` }, "Open the event's page");
  show(`Delivery of event ${delivery.event_seq}`, [
    facts({
      Status: statusBadge(delivery),
      Attempts: delivery.attempts,
      "Last outcome": outcomeOf(delivery),
      "First failure": moment(delivery.first_failure_at),
      "Last attempt": moment(delivery.last_attempt_at),
      "Next attempt": due(delivery.next_attempt_at),
      "Delivery ID": h("span", { class: "mono" }, delivery.id),
      "Event ID": h("span", { class: "mono" }, delivery.event_id),
      "Other subscriptions": Boolean(fate) && eventPage,
    }),
    fate && attemptList(fate),
    event
      ? jsonBlock(event)
      : notice("The event has left the log, or your key may not read it.", "info"),
  ]);
}

/** @param {Delivery} delivery */
async function redeliver({ id, event_seq }) {
  await post(`deliveries/${id}/redeliver`);
  toast(`Event ${event_seq} is queued again.`);
  await monitor.poll();
}

/** @param {Delivery} delivery */
function discard({ id, event_seq, event_type }) {
  const content = h(
    "p",
    {},
    `Event ${event_seq} (${event_type}) will not be delivered to this subscription.`,
  );
  ask({ title: "Discard 1 dead letter?", content, verb: "Discard", discards: true }, async () => {
    await send(`dead-letters/${id}`, { method: "DELETE" });
    toast("Discarded 1 dead letter.");
  });
}

/**
 * @param {Delivery} delivery
 * @param {Subscription} subscription
 */
export function deliveryActions(delivery, subscription) {
  const { verb } = statuses[delivery.status];
  if (!verb || !may("admin", subscription)) return null;
  return actions(
    button(verb, () => redeliver(delivery), "small"),
    verb === "Redrive" && button("Discard", () => discard(delivery), "small risky"),
  );
}
