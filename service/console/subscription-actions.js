// What can be done to a subscription.

import { post, send } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { counted, nameOf } from "./format.js";
import { field, input } from "./forms.js";
import { progressOf } from "./progress.js";
import { replay } from "./replay.js";
import { showSecret } from "./secret.js";
import { may, monitor } from "./status.js";
import { edit } from "./subscription-form.js";
import { button, toast } from "./widgets.js";

/** @import { Subscription } from "./types.js" */

const hoursForOldSecret = {
  "Not at all": 0,
  "1 hour": 1,
  "1 day": 24,
  "7 days": 168,
  "30 days": 720,
};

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
  const periods = Object.entries(hoursForOldSecret).map(([label, hours]) =>
    h("option", { value: hours * 3_600_000 }, label),
  );
  const content = [
    h("p", {}, "The new secret signs at once, for waiting retries too."),
    field(
      "New secret",
      input("secret"),
      "One that the receiver already knows, or empty to have one made.",
    ),
    field(
      "Keep the old secret",
      h("select", { name: "keep_old_ms" }, periods),
      "For that long, each request has a signature by both secrets.",
    ),
  ];
  ask({ title: "Rotate the secret", content, verb: "Rotate" }, async (values) => {
    /** @type {{secret: string}} */
    const { secret } = await post(`subscriptions/${id}/rotate-secret`, {
      secret: values.secret || undefined,
      keep_old_ms: Number(values.keep_old_ms),
    });
    showSecret(secret);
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
