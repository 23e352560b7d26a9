// The page of one event, with its fate in each subscription.

import { ApiError, call, listAll } from "./api.js";
import { attemptList } from "./attempts.js";
import { deliveryActions, statusBadge, statusMeaning } from "./delivery.js";
import { h } from "./dom.js";
import { logRange } from "./event-list.js";
import { readEvent } from "./event-search.js";
import { localTime } from "./format.js";
import { jsonBlock } from "./json-text.js";
import { live } from "./live.js";
import { Pager } from "./pager.js";
import { subscriptionLink } from "./progress.js";
import { currentStatus, may } from "./status.js";
import { badge, card, emptyState, facts, muted, notice, pageHeader } from "./widgets.js";

/** @import { Envelope, Fate, List, Subscription, Visit } from "./types.js" */

/** @param {number} seq */
function absence(seq) {
  const { log } = currentStatus();
  let title = "Your key may not read this event";
  if (seq < log.first_seq) title = "This event has left the log";
  if (seq > log.last_seq) title = "The log has no such event yet";
  return h("div", { class: "card" }, emptyState(title, logRange(log)));
}

/** @param {string} json */
function envelope(json) {
  /** @type {Envelope} */
  const { ID, Type, Subject, Source, Time } = JSON.parse(json);
  /** @type {(name: string, value: string) => HTMLElement} */
  const searchLink = (name, value) =>
    h("a", { href: `#/events?${new URLSearchParams({ [name]: value })}` }, value);
  return card("Event", [
    facts({
      Channel: searchLink("type", Type),
      Subject: Subject ? searchLink("subject", Subject) : false,
      Source: Source || false,
      Time: h("time", { datetime: Time, title: Time }, localTime(Time)),
      "Event ID": h("span", { class: "mono" }, ID),
    }),
    jsonBlock(json),
  ]);
}

/**
 * @param {Fate} fate
 * @param {Subscription} [subscription]
 */
function fateOf(fate, subscription) {
  const link = subscriptionLink({ id: fate.subscription, name: fate.subscription_name });
  const header = h(
    "header",
    {},
    h("h3", {}, link),
    fate.replay > 0 && badge("Replay", "plain"),
    statusBadge(fate),
    muted(statusMeaning(fate)),
    subscription && deliveryActions(fate, subscription),
  );
  const key = `${fate.subscription} ${fate.replay}`;
  return h("li", { "data-key": key }, header, attemptList(fate));
}

/**
 * @param {Fate[]} fates
 * @param {Subscription[]} subscriptions
 */
function fateList(fates, subscriptions) {
  if (fates.length === 0) {
    return emptyState("No deliveries", "The tenant has no subscriptions.");
  }
  const byId = new Map(subscriptions.map((each) => [each.id, each]));
  const items = fates
    .toSorted((a, b) => Number(a.status === "filtered") - Number(b.status === "filtered"))
    .map((fate) => fateOf(fate, byId.get(fate.subscription)));
  return h("ul", { class: "fates" }, items);
}

/** @param {Visit} visit */
export function eventPage({ id, signal }) {
  const back = h("a", { class: "back", href: "#/events" }, "← Newest events");
  if (!/^[1-9]\d{0,14}$/.test(id)) return [back, notice("The address has no valid Seq.", "bad")];
  const seq = Number(id);
  /** @type {Pager<Fate>} */
  const pager = new Pager();
  let json = "";
  let eventId = "";
  const inLog = h("a", { href: `#/events?seq=${seq}` }, "Show it in the log");
  const view = async (/** @type {() => unknown} */ refresh) => {
    /** @type {List<Fate> | undefined} */
    const fates = await pager
      .load((cursor) => call(`deliveries?${new URLSearchParams({ event_seq: id, cursor })}`))
      .catch((error) => {
        if (error instanceof ApiError && error.status === 404) return undefined;
        throw error;
      });
    if (!fates) return absence(seq);
    // After a restore from a backup, a Seq can belong to another event.
    const shownId = fates.items.at(0)?.event_id ?? "";
    if (!json || shownId !== eventId) [json, eventId] = [await readEvent(seq), shownId];
    const subscriptions = may("admin") ? await listAll("subscriptions") : [];
    return [
      card("Deliveries", [fateList(fates.items, subscriptions), pager.controls(fates, refresh)]),
      json ? envelope(json) : notice("Your key may not read the event itself.", "info"),
    ];
  };
  return [
    back,
    pageHeader(`Event ${seq}`, "What became of it in each subscription.", inLog),
    live(signal, view),
  ];
}
