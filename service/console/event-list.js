// The parts that the live list of events and the results of a search share.

import { h } from "./dom.js";
import { localTime } from "./format.js";
import { memberOf } from "./json-text.js";
import { notice, table } from "./widgets.js";

/** @import { EventSearch } from "./event-search.js" */
/** @import { EventPage, LoggedEvent } from "./types.js" */

const previewLength = 200;
/** @type {WeakMap<LoggedEvent, ReturnType<typeof summarise>>} */
const summaries = new WeakMap();

/** @param {LoggedEvent} event */
function summarise({ seq, json }) {
  /** @type {(name: string) => string} */
  const text = (name) => JSON.parse(memberOf(json, name) || '""');
  const preview = memberOf(json, "Payload", previewLength);
  const [time, type, subject, source] = ["Time", "Type", "Subject", "Source"].map(text);
  return { seq, time, type, subject, source, preview };
}

/** @param {LoggedEvent[]} events */
export function eventTable(events) {
  // Only events that get drawn are read, so a fast stream costs little.
  const rows = events.map((event) => {
    const summary = summaries.get(event) ?? summarise(event);
    summaries.set(event, summary);
    return summary;
  });
  return table(rows, (row) => row.seq, [
    ["Seq", ({ seq }) => h("a", { href: `#/events/${seq}`, class: "covers-row" }, seq), "seq"],
    ["Time", ({ time }) => h("time", { datetime: time, title: time }, localTime(time)), "time"],
    ["Channel", (row) => row.type, "channel"],
    ["Subject", (row) => row.subject, "subject"],
    ["Source", (row) => row.source, "source"],
    ["Payload", (row) => row.preview, "payload"],
  ]);
}

/** @param {EventPage["log"]} log */
export function logRange({ first_seq, last_seq }) {
  return last_seq < first_seq
    ? "The log is empty."
    : `The log holds Seq ${first_seq} to ${last_seq}.`;
}

/**
 * Says why the search may not show every match.
 * @param {EventSearch} search
 */
export function searchNotices({ page, trouble }) {
  const unreadable = page?.unreadable_types?.join(", ");
  return [
    trouble && notice(`The search is interrupted, and will go on. ${trouble}`, "warn"),
    unreadable && notice(`Your key may not read ${unreadable}.`, "warn"),
    !unreadable &&
      page?.restricted &&
      notice("Events that your role or a policy hides from your key are left out.", "info"),
  ];
}

/** @param {EventSearch} search */
export function searchProgress({ page }) {
  const text = page
    ? `Searching, now at Seq ${page.next_seq}. ${logRange(page.log)}`
    : "Searching…";
  return h("p", { class: "loading muted", role: "status" }, text);
}

/**
 * A link to another page of the same search.
 * @param {"Newest" | "Newer" | "Older"} label
 * @param {URLSearchParams} query
 * @param {{seq?: string, after?: string}} position
 */
export function pageLink(label, query, position = {}) {
  const criteria = [...query].filter(([name]) => name !== "seq" && name !== "after");
  const href = `#/events?${new URLSearchParams([...criteria, ...Object.entries(position)])}`;
  return h("a", { href, "data-key": label }, label);
}
