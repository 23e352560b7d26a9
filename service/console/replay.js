// Replaying a range of the log to a subscription.

import { post } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { logRange } from "./event-list.js";
import { counted, nameOf } from "./format.js";
import { field, input, timeIn, timeInput } from "./forms.js";
import { currentStatus } from "./status.js";
import { notice, toast } from "./widgets.js";

/** @import { Gap, Subscription } from "./types.js" */
/** @typedef {Gap & {gap?: Gap, events: number, count_is_complete: boolean}} Replay */

/** @param {Replay} replay */
function amountOf({ events, count_is_complete }) {
  return `${count_is_complete ? "" : "at least "}${counted(events, "event")}`;
}

/** @param {Replay} replay */
function lossOf({ gap }) {
  return gap ? `Seq ${gap.from_seq} to ${gap.to_seq} had already left the log.` : "";
}

/**
 * Replays the range that was counted, so events that were logged since are left out.
 * @param {Subscription} subscription
 * @param {Replay} plan
 */
function confirmReplay(subscription, plan) {
  const { from_seq, to_seq } = plan;
  const content = [
    h("p", {}, `${nameOf(subscription)} gets the matching events of Seq ${from_seq} to ${to_seq}.`),
    plan.gap && notice(lossOf(plan), "warn"),
  ];
  ask({ title: `Replay ${amountOf(plan)}?`, content, verb: "Replay" }, async () => {
    /** @type {Replay} */
    const started = await post(`subscriptions/${subscription.id}/replay`, { from_seq, to_seq });
    toast(`Replaying ${amountOf(started)}. ${lossOf(started)}`, started.gap ? "warn" : "good");
  });
}

/** @param {Subscription} subscription */
export function replay(subscription) {
  const purpose = "Sends the matching events of a range again, with the same IDs.";
  const content = [
    h("p", {}, `${purpose} ${logRange(currentStatus().log)}`),
    h(
      "div",
      { class: "pairs" },
      field("From Seq", input("from_seq", { type: "number", min: 1 })),
      field("To Seq", input("to_seq", { type: "number", min: 1, placeholder: "The newest" })),
      field("Logged from", timeInput("from_time")),
      field("Logged until", timeInput("to_time")),
    ),
    h("small", { class: "muted" }, "Give each end as a Seq or as a time."),
  ];
  ask({ title: "Replay events", content, verb: "Count" }, async (values) => {
    /** @type {Replay} */
    const plan = await post(`subscriptions/${subscription.id}/replay`, {
      from_seq: Number(values.from_seq) || undefined,
      to_seq: Number(values.to_seq) || undefined,
      from_time: timeIn(values.from_time, "start"),
      to_time: timeIn(values.to_time, "end"),
      dry_run: true,
    });
    if (plan.events === 0 && plan.count_is_complete) {
      throw new Error(`That range has no event for this subscription. ${lossOf(plan)}`);
    }
    return () => confirmReplay(subscription, plan);
  });
}
