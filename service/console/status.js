// Polls the service's status, and keeps the last minutes of it for charts.

import { ApiError, call } from "./api.js";
import { messageOf } from "./format.js";
import { session } from "./session.js";

/** @import { Role, Status, Subscription } from "./types.js" */
/**
 * Rates are per second, since the sample before. Backlogs are by subscription.
 * @typedef {{at: number, events: number, deliveries: number, failures: number,
 *   backlogs: Map<string, number>}} Sample
 */

const pollMs = 2000;
/** The service spends up to two seconds on counting backlogs. */
const overdueMs = 8000;
export const historyMs = 120_000;
/** @type {Role[]} */
export const roles = ["viewer", "editor", "admin", "owner"];

/**
 * @param {Status} before
 * @param {Status} after
 * @param {number} seconds
 */
function ratesBetween(before, after, seconds) {
  const earlier = new Map(before.subscriptions.map((progress) => [progress.id, progress]));
  /** @param {"delivered" | "failed"} total */
  const growth = (total) =>
    after.subscriptions.reduce(
      (sum, progress) =>
        sum + Math.max(0, progress[total] - (earlier.get(progress.id)?.[total] ?? 0)),
      0,
    );
  return {
    events: Math.max(0, after.log.last_seq - before.log.last_seq) / seconds,
    deliveries: growth("delivered") / seconds,
    failures: growth("failed") / seconds,
  };
}

/** Fires "update" after each poll. */
export const monitor = new (class extends EventTarget {
  /** @type {Status | undefined} */
  status;
  /** Why the last poll failed. */
  trouble = "";
  /** @type {Sample[]} */
  samples = [];
  /** @type {Status | undefined} */
  #sampled;
  #timer = 0;
  #overdueTimer = 0;
  #turn = 0;

  /** Stops polling, and forgets what it saw. */
  reset() {
    clearTimeout(this.#timer);
    this.#stopWaiting();
    this.#turn += 1;
    this.status = this.#sampled = undefined;
    this.trouble = "";
    this.samples = [];
  }

  /** Polls now, and goes on for as long as the tab is in view. */
  async poll() {
    clearTimeout(this.#timer);
    const turn = ++this.#turn;
    if (!session.key) return;
    this.#overdueTimer ||= setTimeout(() => {
      this.trouble ||= "The service is not answering.";
      this.dispatchEvent(new Event("update"));
    }, overdueMs);
    try {
      /** @type {Status} */
      const status = await call("/v1/status");
      if (turn !== this.#turn) return;
      // The chosen tenant was deleted, and another was created under its name.
      if (this.status && this.status.tenant_created_at !== status.tenant_created_at) {
        return session.begin(session.key, session.tenant);
      }
      this.status = status;
      this.trouble = "";
      this.#sample(status);
    } catch (error) {
      if (turn !== this.#turn) return;
      // The chosen tenant was deleted.
      if (error instanceof ApiError && error.status === 404 && session.tenant) {
        return session.begin(session.key);
      }
      this.trouble = messageOf(error);
    }
    this.#stopWaiting();
    if (!document.hidden) this.#timer = setTimeout(() => this.poll(), pollMs);
    this.dispatchEvent(new Event("update"));
  }

  #stopWaiting() {
    clearTimeout(this.#overdueTimer);
    this.#overdueTimer = 0;
  }

  /** @param {Status} status */
  #sample(status) {
    const at = performance.now();
    const elapsed = at - (this.samples.at(-1)?.at ?? -Infinity);
    if (elapsed < pollMs / 2) return;
    const rates =
      this.#sampled && elapsed < historyMs
        ? ratesBetween(this.#sampled, status, elapsed / 1000)
        : {
            events: status.rates.events_per_second,
            deliveries: status.rates.deliveries_per_second,
            failures: status.rates.failures_per_second,
          };
    const backlogs = new Map(status.subscriptions.map(({ id, backlog }) => [id, backlog]));
    this.samples = this.samples.filter((sample) => at - sample.at <= historyMs + pollMs);
    this.samples.push({ at, ...rates, backlogs });
    this.#sampled = status;
  }
})();

/** The latest status. Pages are opened only once there is one. */
export function currentStatus() {
  if (!monitor.status) throw new Error("The status has not been read yet.");
  return monitor.status;
}

/**
 * Whether the key has that role, and that of the subscription which it would act on.
 * @param {Role} role
 * @param {Subscription} [subscription]
 */
export function may(role, subscription) {
  const rank = roles.indexOf(currentStatus().role);
  return rank >= roles.indexOf(role) && rank >= roles.indexOf(subscription?.role ?? role);
}
