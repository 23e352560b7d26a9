// The overview: rates, backlogs and free space.

import { backlogTrend, rateChart } from "./charts.js";
import { h } from "./dom.js";
import { bytes, count, counted } from "./format.js";
import { live } from "./live.js";
import {
  deadLetterLink,
  deniedLink,
  groupLink,
  lastError,
  oldestAge,
  stateBadge,
  subscriptionLink,
  total,
  withheldNotice,
} from "./progress.js";
import { session } from "./session.js";
import { currentStatus } from "./status.js";
import { createButtons } from "./subscription-form.js";
import {
  button,
  card,
  chips,
  emptyState,
  figure,
  moment,
  muted,
  pageHeader,
  table,
} from "./widgets.js";

/** @import { Bus, Progress, Status, TenantStatus, Visit } from "./types.js" */

/** @param {Progress[]} subscriptions */
function backlogs(subscriptions) {
  if (subscriptions.length === 0) {
    const explanation = "A subscription sends events as signed webhooks, or consumers pull them.";
    return emptyState("No subscriptions yet", explanation, createButtons());
  }
  return table(subscriptions, (row) => row.id, [
    ["Subscription", subscriptionLink, "lead"],
    ["State", stateBadge],
    [
      "Backlog",
      (row) => [backlogTrend(row.id), h("span", { class: "amount" }, figure(row.backlog))],
      "number",
    ],
    ["Oldest", oldestAge, "number"],
    ["Delivered", (row) => figure(row.delivered), "number"],
    ["Dead letters", deadLetterLink, "number"],
    total(subscriptions, "denied") > 0 && ["Denied", deniedLink, "number"],
    ["Last error", lastError, "prose"],
  ]);
}

/**
 * @param {string} title
 * @param {string} detail
 * @param {number} used
 * @param {number} limit
 */
function gauge(title, detail, used, limit) {
  const meter = h("meter", { value: used, max: limit, high: 0.8 * limit, "aria-label": title });
  const room = muted(`${bytes(used)} of ${bytes(limit)}`);
  return card(title, h("div", { class: "gauge" }, meter, muted(detail)), room);
}

/** @param {Status} status */
function storage({ log, subscriptions }) {
  const kept = log.last_seq - log.first_seq + 1;
  const events = `${counted(kept, "event")}, Seq ${log.first_seq} to ${log.last_seq}`;
  const letters = `${count(total(subscriptions, "dead"))} dead. When this is full, failures wait.`;
  const owed = "Events that the log has dropped, and a subscription is still owed.";
  return h(
    "div",
    { class: "columns" },
    gauge("Event log", kept > 0 ? events : "No events are kept.", log.bytes, log.limit_bytes),
    gauge("Room for dead letters", letters, log.letter_bytes, log.letter_limit_bytes),
    log.overflow_bytes > 0 && gauge("Overflow", owed, log.overflow_bytes, log.overflow_limit_bytes),
  );
}

/** @param {Bus} bus */
function busSubscribers({ subscribers, dead_letters }) {
  if (subscribers.length === 0 && dead_letters === 0) return null;
  const list = table(subscribers, (row) => row.name, [
    ["Group", (row) => groupLink(row.name), "lead"],
    ["Channels", (row) => chips(row.channels, "All")],
    ["Backlog", (row) => figure(row.backlog), "number"],
    ["Oldest", (row) => moment(row.oldest), "number"],
  ]);
  const letters = h("a", { href: "#/bus" }, `${counted(dead_letters, "dead letter")} on the bus`);
  return card("Consumer groups", subscribers.length > 0 && list, letters);
}

/** @param {TenantStatus[]} tenants */
function tenantList(tenants) {
  if (tenants.length < 2) return null;
  const list = table(tenants, (row) => row.tenant, [
    [
      "Tenant",
      (row) => button(row.tenant, () => session.begin(session.key, row.tenant), "link"),
      "lead",
    ],
    ["Events a second", (row) => figure(row.rates.events_per_second), "number"],
    ["Subscriptions", (row) => figure(row.subscriptions.length), "number"],
    ["Backlog", (row) => figure(total(row.subscriptions, "backlog")), "number"],
    ["Dead letters", (row) => figure(total(row.subscriptions, "dead")), "number"],
    ["Log", (row) => bytes(row.log.bytes), "number"],
  ]);
  return card("All tenants", list);
}

/** @param {Visit} visit */
export function overviewPage({ signal }) {
  return [
    pageHeader("Overview", "What comes in, what goes out, and what is waiting."),
    live(signal, () => {
      const status = currentStatus();
      const withheld = status.withheld?.length ?? 0;
      return [
        h(
          "div",
          { class: "columns" },
          rateChart("Events in", "events"),
          rateChart("Deliveries out", "deliveries"),
          rateChart("Failed attempts", "failures"),
        ),
        withheld > 0 && withheldNotice(counted(withheld, "subscription")),
        (withheld === 0 || status.subscriptions.length > 0) &&
          card("Backlogs", backlogs(status.subscriptions)),
        storage(status),
        status.bus && busSubscribers(status.bus),
        status.tenants && tenantList(status.tenants),
      ];
    }),
  ];
}
