// What can be done to a subscription.

import { post, send } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { counted, nameOf } from "./format.js";
import { field, input } from "./forms.js";
import { progressOf } from "./progress.js";
import { showSecret } from "./secret.js";
import { currentStatus, may, monitor } from "./status.js";
import { edit } from "./subscription-form.js";
import { button, toast } from "./widgets.js";

/** @import { Gap, Subscription } from "./types.js" */

/** @param {Subscription} subscription */
async function test({ id }) {
  /** @type {{delivered: boolean, last_status: number, error: string, duration_ms: number}} */
  const { delivered, last_status, error, duration_ms } = await post(`subscriptions/${id}/test`);
  if (delivered) toast(`The test event was delivered: HTTP ${last_status} in ${duration_ms} ms.`);
  else toast(`The test event failed: ${error}`, "bad");
}

/** @param {Subscription} subscription */
async function togglePause({ id, enabled }) {
  await send(`subscriptions/${id}`, { method: "PATCH", body: { enabled: !enabled } });
  toast(enabled ? "Paused. Its events wait until you resume." : "Resumed where it stopped.");
  await monitor.poll();
}

/** @param {Subscription} subscription */
function rotate({ id }) {
  const content = [
    h("p", {}, "The present secret stops being used at once, for waiting retries too."),
    field(
      "New secret",
      input("secret"),
      "One that the receiver already knows, or empty to have one made.",
    ),
  ];
  ask({ title: "Rotate the secret", content, verb: "Rotate" }, async (values) => {
    /** @type {{secret: string}} */
    const { secret } = await post(`subscriptions/${id}/rotate-secret`, {
      secret: values.secret || undefined,
    });
    showSecret(secret);
  });
}

/** @param {Subscription} subscription */
function replay({ id }) {
  const { first_seq, last_seq } = currentStatus().log;
  const kept = last_seq < first_seq ? "is empty" : `holds Seq ${first_seq} to ${last_seq}`;
  const content = [
    h("p", {}, `Sends the matching events of a range again, with the same IDs. The log ${kept}.`),
    h(
      "div",
      { class: "pairs" },
      field("From Seq", input("from", { type: "number", min: 1, required: true })),
      field("To Seq", input("to", { type: "number", min: 1, placeholder: "The newest" })),
    ),
  ];
  ask({ title: "Replay events", content, verb: "Replay" }, async ({ from, to }) => {
    const range = { from_seq: Number(from), to_seq: to ? Number(to) : undefined };
    /** @type {Gap & {gap?: Gap, events: number, count_is_complete: boolean}} */
    const answer = await post(`subscriptions/${id}/replay`, range);
    const { from_seq, to_seq, gap } = answer;
    const count = `${answer.count_is_complete ? "" : "at least "}${answer.events}`;
    if (from_seq > to_seq) throw new Error("The log holds no events in that range.");
    const lost = gap ? ` Seq ${gap.from_seq} to ${gap.to_seq} had already left the log.` : "";
    const text = `Replaying Seq ${from_seq} to ${to_seq}. Events to send: ${count}.${lost}`;
    toast(text, gap ? "warn" : "good");
  });
}

/** @param {Subscription} subscription */
function remove(subscription) {
  const { backlog, dead, denied } = progressOf(subscription);
  const loss = `${counted(backlog, "waiting event")} and ${counted(dead + denied, "dead letter")}`;
  const content = h("p", {}, `This discards its ${loss}, and cannot be undone.`);
  const title = `Delete ${nameOf(subscription)}?`;
  ask({ title, content, verb: "Delete", discards: true }, async () => {
    await send(`subscriptions/${subscription.id}`, { method: "DELETE" });
    location.hash = "#/subscriptions";
    toast(`Deleted ${nameOf(subscription)}.`);
  });
}

/**
 * The buttons for testing and pausing, if the key's role allows those.
 * @param {Subscription} subscription
 * @param {string} [style]
 */
export function quickActions(subscription, style) {
  return (
    may("editor", subscription) && [
      subscription.endpoint !== "" && button("Test", () => test(subscription), style),
      button(subscription.enabled ? "Pause" : "Resume", () => togglePause(subscription), style),
    ]
  );
}

/**
 * The buttons for every action that the key's role allows.
 * @param {Subscription} subscription
 */
export function allActions(subscription) {
  return [
    quickActions(subscription),
    may("editor", subscription) && [
      button("Edit", () => edit(subscription)),
      subscription.endpoint !== "" && button("Rotate secret", () => rotate(subscription)),
    ],
    may("admin", subscription) && [
      button("Replay", () => replay(subscription)),
      button("Delete", () => remove(subscription), "risky"),
    ],
  ];
}
