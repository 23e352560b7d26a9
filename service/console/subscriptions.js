// The list of subscriptions, and the page of one.

import { call, listAll } from "./api.js";
import { commandLine } from "./command-line.js";
import { Deliveries } from "./deliveries.js";
import { h } from "./dom.js";
import { bytes, nameOf } from "./format.js";
import { live } from "./live.js";
import {
  deadLetterLink,
  deniedLink,
  isWithheld,
  lastError,
  oldestAge,
  progressOf,
  stateBadge,
  subscriptionLink,
  total,
  troubleNotices,
  withheldNotice,
} from "./progress.js";
import { allActions, quickActions } from "./subscription-actions.js";
import { createButtons } from "./subscription-form.js";
import {
  actions,
  card,
  chips,
  emptyState,
  facts,
  figure,
  moment,
  muted,
  pageHeader,
  table,
} from "./widgets.js";

/** @import { Subscription, Visit } from "./types.js" */

/** @param {Subscription[]} subscriptions */
function subscriptionTable(subscriptions) {
  if (subscriptions.length === 0) {
    const explanation =
      "A subscription gets each matching event that is logged after its creation.";
    return emptyState("No subscriptions yet", explanation);
  }
  /** @param {Subscription} row */
  const identity = (row) => [
    subscriptionLink(row),
    h("small", { class: "clip muted", title: row.endpoint }, destinationOf(row)),
  ];
  const rows = subscriptions.map((row) => ({ ...row, ...progressOf(row) }));
  return table(rows, (row) => row.id, [
    ["Subscription", identity, "lead"],
    ["Channels", (row) => chips(row.event_types, "All")],
    ["State", stateBadge],
    ["Backlog", (row) => (isWithheld(row) ? muted("Hidden") : figure(row.backlog)), "number"],
    ["Dead letters", (row) => (isWithheld(row) ? muted("Hidden") : deadLetterLink(row)), "number"],
    total(rows, "denied") > 0 && [
      "Denied",
      (row) => (isWithheld(row) ? muted("Hidden") : deniedLink(row)),
      "number",
    ],
    ["Actions", (row) => actions(quickActions(row, "small")), "controls"],
  ]);
}

/** @param {Subscription} subscription */
function destinationOf({ endpoint }) {
  return endpoint || "Pulled by consumers";
}

/** @param {Subscription} subscription */
function summary(subscription) {
  const progress = progressOf(subscription);
  const figures = facts({
    Backlog: figure(progress.backlog),
    "Oldest waiting": oldestAge(progress),
    Overflow:
      progress.overflow_bytes > 0 &&
      `${bytes(progress.overflow_bytes)} of ${bytes(progress.overflow_limit_bytes)}`,
    Skipped: progress.skipped > 0 && figure(progress.skipped),
    Delivered: figure(progress.delivered),
    "Failed attempts": figure(progress.failed),
    "Dead letters": deadLetterLink(progress),
    Denied: deniedLink(progress),
  });
  const isPull = subscription.endpoint === "";
  const settings = facts({
    Channels: chips(subscription.event_types, "All"),
    Sources: chips(subscription.match_sources, "Any"),
    Role: subscription.role,
    Format: subscription.format,
    Signing: !isPull && subscription.signing,
    "Old secret expires":
      subscription.old_secret_until !== null && moment(subscription.old_secret_until),
    Headers: !isPull && chips(subscription.header_names, "None"),
    Order: isPull && (subscription.ordered ? "by subject" : "none"),
    [isPull ? "Events leased at once" : "Requests in flight"]:
      `up to ${subscription.max_in_flight}`,
    [isPull ? "Events a second" : "Requests a second"]:
      subscription.max_per_second > 0 && `up to ${subscription.max_per_second}`,
    "When full": subscription.when_full,
    Created: moment(subscription.created_at),
    "Last error": !isWithheld(subscription) && lastError(progress),
  });
  return [
    pageHeader(
      [nameOf(subscription), " ", stateBadge(progress)],
      destinationOf(subscription),
      allActions(subscription),
    ),
    troubleNotices(subscription),
    isWithheld(subscription)
      ? withheldNotice("this subscription")
      : h("div", { class: "card figures" }, figures),
    card("Settings", settings, h("small", { class: "mono muted" }, subscription.id)),
    isPull &&
      h(
        "p",
        { class: "muted" },
        "To consume it from a shell: ",
        h("code", {}, commandLine("sub", "--name", subscription.name)),
      ),
  ];
}

/** @param {Visit} visit */
function subscriptionPage({ id, signal }) {
  const deliveries = new Deliveries(["", "waiting", "queued", "dead", "denied", "delivered"], id);
  return [
    h("a", { class: "back", href: "#/subscriptions" }, "← All subscriptions"),
    live(signal, async (refresh) => {
      /** @type {Subscription} */
      const subscription = await call(`subscriptions/${encodeURIComponent(id)}`);
      return [summary(subscription), await deliveries.view("Deliveries", [subscription], refresh)];
    }),
  ];
}

/** @param {Visit} visit */
export function subscriptionsPage(visit) {
  if (visit.id) return subscriptionPage(visit);
  return [
    pageHeader(
      "Subscriptions",
      "Events go out as signed webhooks, or consumers pull them.",
      createButtons(),
    ),
    live(visit.signal, async () =>
      h("div", { class: "card" }, subscriptionTable(await listAll("subscriptions"))),
    ),
  ];
}
