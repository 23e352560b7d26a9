// The bus: its consumer groups, and the page of one.

import { listAll } from "./api.js";
import { BusDeadLetters } from "./bus-dead-letters.js";
import { h } from "./dom.js";
import { count, duration } from "./format.js";
import { live } from "./live.js";
import { ParkedKeys } from "./parked-keys.js";
import { groupLink } from "./progress.js";
import { currentStatus } from "./status.js";
import {
  badge,
  card,
  chips,
  emptyState,
  facts,
  figure,
  muted,
  notice,
  pageHeader,
  table,
} from "./widgets.js";

/** @import { Group, Visit } from "./types.js" */

/** @param {Group} group */
function groupBadge({ foreign, members, backlog, parked_keys }) {
  // Another program's consumer does not announce its members.
  if (foreign) return badge("Not Busway's", "plain");
  if (members === 0) return badge("Stopped", backlog > 0 ? "warn" : "plain");
  return parked_keys > 0 ? badge("Retrying", "warn") : badge("Running", "info");
}

/** @param {Group} group */
function membersOf({ foreign, members }) {
  return foreign ? muted("–") : figure(members);
}

/** @param {Group} group */
function oldestOf({ oldest, oldest_age_seconds }) {
  return oldest ? duration(oldest_age_seconds) : muted("–");
}

/** @param {Group} group */
function deadLettersOf({ dead_letters }) {
  return dead_letters > 0 ? h("span", { class: "alarm" }, count(dead_letters)) : muted("0");
}

/** @param {Group[]} groups */
function groupTable(groups) {
  if (groups.length === 0) {
    return currentStatus().mode === "nats"
      ? emptyState("No consumer groups", "A subscriber with a name makes one.")
      : emptyState("None to list", "The groups of a bus in process are not listed.");
  }
  return table(groups, (row) => row.name, [
    ["Group", (row) => groupLink(row.name), "lead"],
    ["State", groupBadge],
    ["Channels", (row) => chips(row.channels, "All")],
    ["Members", membersOf, "number"],
    ["Backlog", (row) => figure(row.backlog), "number"],
    ["Oldest", oldestOf, "number"],
    ["Parked keys", (row) => figure(row.parked_keys), "number"],
    ["Dead letters", deadLettersOf, "number"],
  ]);
}

/** @param {Group} group */
function summary(group) {
  const figures = facts({
    Members: membersOf(group),
    Backlog: figure(group.backlog),
    "Oldest waiting": oldestOf(group),
    "Parked events": figure(group.parked_events),
    "Dead letters": deadLettersOf(group),
  });
  const settings = facts({
    Channels: chips(group.channels, "All"),
    Tenant: group.tenant || muted("All"),
    Order: group.ordered ? "by key" : "none",
    Exclusive: group.exclusive ? "yes" : "no",
    "Last error": group.last_error || muted("–"),
  });
  return [
    pageHeader([group.name, " ", groupBadge(group)], "A consumer group on the bus."),
    h("div", { class: "card figures" }, figures),
    card("Settings", settings),
  ];
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
function groupPage(name, signal) {
  const parkedKeys = new ParkedKeys();
  const deadLetters = new BusDeadLetters(name);
  return [
    h("a", { class: "back", href: "#/bus" }, "← All groups"),
    live(signal, async (refresh) => {
      /** @type {Group[]} */
      const groups = await listAll("/v1/bus/groups");
      const group = groups.find((each) => each.name === name);
      return [
        // Dead letters outlast a group, and the relay has some without being one.
        group ? summary(group) : pageHeader(name, "The bus lists no consumer group of this name."),
        group && !group.foreign && (await parkedKeys.view(group, refresh)),
        await deadLetters.view(refresh),
      ];
    }),
  ];
}

/** @param {Visit} visit */
export function busPage({ query, signal }) {
  const header = pageHeader("Bus", "The consumer groups of every tenant, and their dead letters.");
  if (!currentStatus().bus) return [header, notice("Only the admin key may see the bus.", "info")];
  const name = query.get("group");
  if (name) return groupPage(name, signal);
  const deadLetters = new BusDeadLetters("");
  return [
    header,
    live(signal, async (refresh) => [
      card("Consumer groups", groupTable(await listAll("/v1/bus/groups"))),
      await deadLetters.view(refresh),
    ]),
  ];
}
