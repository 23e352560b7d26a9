// How a subscription is doing, as several pages show it.

import { h } from "./dom.js";
import { count, duration, nameOf } from "./format.js";
import { currentStatus } from "./status.js";
import { badge, moment, muted, notice } from "./widgets.js";

/** @import { Progress, Subscription } from "./types.js" */

/**
 * A subscription that is newer than the status has done nothing yet.
 * @param {Subscription} subscription
 * @returns {Progress}
 */
export function progressOf({ id, name, enabled }) {
  const counts = { backlog: 0, retrying: 0, dead: 0, denied: 0, delivered: 0, failed: 0 };
  const nothing = { ...counts, oldest_age_seconds: 0, last_error: "", last_error_at: null };
  const known = currentStatus().subscriptions.find((progress) => progress.id === id);
  return { ...nothing, ...known, id, name, enabled };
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
 * @param {"backlog" | "dead" | "denied"} name
 */
export function total(subscriptions, name) {
  return subscriptions.reduce((sum, progress) => sum + progress[name], 0);
}

/** @param {{id: string, name: string}} subscription */
export function subscriptionLink(subscription) {
  return h("a", { href: `#/subscriptions/${subscription.id}` }, nameOf(subscription));
}

/** @param {Progress} progress */
export function stateBadge({ id, enabled, retrying }) {
  if (!enabled) return badge("Paused", "plain");
  if (isWithheld({ id })) return badge("Enabled", "plain");
  return retrying > 0 ? badge("Retrying", "warn") : badge("Active", "good");
}

/** @param {Progress} progress */
export function deadLetterLink({ id, dead }) {
  if (dead === 0) return muted("0");
  return h("a", { class: "alarm", href: `#/dead-letters?subscription=${id}` }, count(dead));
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
