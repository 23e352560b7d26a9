// How a subscription is doing, as several pages show it.

import { h } from "./dom.js";
import { count, duration, fromNow, nameOf } from "./format.js";
import { currentStatus } from "./status.js";
import { badge, moment, muted, notice } from "./widgets.js";

/** @import { Progress, Subscription } from "./types.js" */

/** A backlog that is older than this is not being worked off. */
const behindSeconds = 300;

/**
 * A subscription that is newer than the status has done nothing yet.
 * @param {Subscription} subscription
 * @returns {Progress}
 */
export function progressOf({ id, name, enabled, state }) {
  const counts = { backlog: 0, retrying: 0, dead: 0, denied: 0, delivered: 0, failed: 0 };
  const nothing = { ...counts, oldest_age_seconds: 0, last_error: "", last_error_at: null };
  const overflow = { overflow_bytes: 0, overflow_limit_bytes: 0, skipped: 0 };
  const known = currentStatus().subscriptions.find((progress) => progress.id === id);
  return { ...nothing, ...overflow, failing_since: null, ...known, id, name, enabled, state };
}

/**
 * Whether the status leaves out its figures, because a policy hides some of its events.
 * @param {{id: string}} subscription
 */
export function isWithheld({ id }) {
  return currentStatus().withheld?.includes(id) ?? false;
}

/** @param {string} whose */
export function withheldNotice(whose) {
  const reason = "They would include events that a policy hides from your key.";
  return notice(`The figures of ${whose} are not shown. ${reason}`, "info");
}

/**
 * @param {Progress[]} subscriptions
 * @param {"backlog" | "retrying" | "delivered" | "dead" | "denied"} name
 */
export function total(subscriptions, name) {
  return subscriptions.reduce((sum, progress) => sum + progress[name], 0);
}

/** @param {{id: string, name: string}} subscription */
export function subscriptionLink(subscription) {
  return h("a", { href: `#/subscriptions/${subscription.id}` }, nameOf(subscription));
}

/** @param {string} group */
export function groupLink(group) {
  return h("a", { href: `#/bus?${new URLSearchParams({ group })}` }, group);
}

/** @param {Progress} progress */
function isFull({ overflow_bytes, overflow_limit_bytes }) {
  return overflow_bytes > 0 && overflow_bytes >= overflow_limit_bytes;
}

/**
 * Says what is wrong with a subscription, and what to do about it.
 * @param {Subscription} subscription
 */
export function troubleNotices(subscription) {
  const { state, suspended_because, when_full } = subscription;
  const progress = progressOf(subscription);
  const since = progress.failing_since
    ? ` The outage began ${fromNow(progress.failing_since)}.`
    : "";
  const failing = `Its endpoint is failing.${since} It gets probes, and catches up when one succeeds.`;
  const suspended = `Suspended, because ${suspended_because}. Its events wait until you resume.`;
  const effect =
    when_full === "skip"
      ? "it misses the events that the log drops"
      : "new events that it would be owed are refused";
  const full = `It has used its share of the overflow, so ${effect} until it catches up.`;
  return [
    state === "failing" && notice(failing, "warn"),
    state === "suspended" && notice(suspended, "bad"),
    isFull(progress) && notice(full, "bad"),
  ];
}

/** @param {Progress} progress */
export function stateBadge(progress) {
  const { id, state, retrying, delivered, failed, dead, denied } = progress;
  const full = isFull(progress) ? ", full" : "";
  if (state === "paused") return badge(`Paused${full}`, full ? "bad" : "plain");
  if (state === "suspended") return badge(`Suspended${full}`, "bad");
  if (state === "failing") return badge(`Failing${full}`, "bad");
  if (full) return badge("Full", "bad");
  if (isWithheld({ id })) return badge("Enabled", "plain");
  // The API calls these active too, since the service is still making attempts.
  if (delivered === 0 && dead > 0) return badge("None delivered", "bad");
  if (retrying > 0) return badge("Retrying", "warn");
  if (dead > 0) return badge("Has dead letters", "warn");
  if (delivered === 0 && denied > 0) return badge("All denied", "warn");
  if (delivered === 0 && failed > 0) return badge("None delivered", "bad");
  if (progress.backlog > 0 && progress.oldest_age_seconds > behindSeconds)
    return badge("Behind", "warn");
  return badge("Active", "good");
}

/** @param {Progress} progress */
export function deadLetterLink({ id, dead }) {
  if (dead === 0) return muted("0");
  return h("a", { class: "alarm", href: `#/dead-letters?subscription=${id}` }, count(dead));
}

/** @param {Progress} progress */
export function deniedLink({ id, denied }) {
  if (denied === 0) return muted("0");
  return h("a", { href: `#/dead-letters?subscription=${id}&status=denied` }, count(denied));
}

/** @param {Progress} progress */
export function oldestAge({ backlog, oldest_age_seconds }) {
  return backlog > 0 ? duration(oldest_age_seconds) : muted("–");
}

/** @param {Progress} progress */
export function lastError({ last_error, last_error_at }) {
  if (!last_error) return muted("–");
  return [last_error, " ", h("small", { class: "muted" }, moment(last_error_at))];
}
