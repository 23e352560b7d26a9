// One delivery: its outcome, its event, and what can be done about it.

import { post, send } from "./api.js";
import { ask, show } from "./dialogs.js";
import { h } from "./dom.js";
import { jsonBlock, memberOf } from "./json-text.js";
import { may, monitor } from "./status.js";
import { actions, badge, button, facts, moment, notice, toast } from "./widgets.js";

/** @import { Delivery, Subscription } from "./types.js" */

export const statusNames = /** @type {const} */ ({
  queued: "Retrying",
  dead: "Dead",
  denied: "Denied",
  delivered: "Delivered",
});
const tones = /** @type {const} */ ({
  queued: "warn",
  dead: "bad",
  denied: "plain",
  delivered: "good",
});

/** @param {Delivery} delivery */
export function statusBadge({ status, attempts }) {
  if (status === "queued" && attempts === 0) return badge("Queued", "info");
  return badge(statusNames[status], tones[status]);
}

/** @param {Delivery} delivery */
export function outcomeOf({ status, last_status, last_error }) {
  if (last_error && status !== "delivered") return last_error;
  return last_status ? `HTTP ${last_status}` : "Not attempted yet";
}

/** @param {Delivery} delivery */
export async function showDelivery(delivery) {
  const response = await send(`events?since_seq=${delivery.event_seq}&limit=1`);
  const event = memberOf(await response.text(), "items").slice(1, -1);
  show(`Delivery of event ${delivery.event_seq}`, [
    facts({
      Status: statusBadge(delivery),
      Attempts: delivery.attempts,
      "Last outcome": outcomeOf(delivery),
      "First failure": moment(delivery.first_failure_at),
      "Last attempt": moment(delivery.last_attempt_at),
      "Next attempt": moment(delivery.next_attempt_at),
      "Delivery ID": h("span", { class: "mono" }, delivery.id),
      "Event ID": h("span", { class: "mono" }, delivery.event_id),
    }),
    // The log answers with the next event that this key may read.
    memberOf(event, "Seq") === String(delivery.event_seq)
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
  if (!may("admin", subscription)) return null;
  const verb = { queued: "Retry now", dead: "Redrive", denied: "Redrive", delivered: "Send again" }[
    delivery.status
  ];
  return actions(
    button(verb, () => redeliver(delivery), "small"),
    verb === "Redrive" && button("Discard", () => discard(delivery), "small risky"),
  );
}
