// The Events page: a search form, above the live list or the results.

import { h } from "./dom.js";
import { eventPage } from "./event.js";
import { field, form, input, labelledMessage, timeIn, timeInput } from "./forms.js";
import { searchResults } from "./search-results.js";
import { liveTail } from "./tail.js";
import { pageHeader } from "./widgets.js";

/** @import { Values } from "./forms.js" */
/** @import { Visit } from "./types.js" */

/** @param {Values} values */
function search(values) {
  const since_time = timeIn(values.since_time, "start");
  const until_time = timeIn(values.until_time, "end");
  if (since_time && until_time && until_time < since_time) {
    throw new Error("until_time is before since_time");
  }
  const given = Object.entries({ ...values, since_time, until_time }).flatMap(([name, value]) =>
    value ? [[name, value]] : [],
  );
  const address = `#/events?${new URLSearchParams(given)}`;
  // The same search can find more the second time.
  if (location.hash === address) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = address;
}

/** @param {URLSearchParams} query */
function searchForm(query) {
  /** @type {(name: string) => string} */
  const given = (name) => query.get(name) ?? "";
  const fields = [
    field("Channels", input("type", { value: given("type"), placeholder: "order.*, audit.>" })),
    field("Event ID", input("id", { value: given("id") })),
    field("Subject", input("subject", { value: given("subject") })),
    field("Logged from", timeInput("since_time", given("since_time"))),
    field("Logged until", timeInput("until_time", given("until_time"))),
    field("Jump to Seq", input("seq", { type: "number", min: 1, value: given("seq") })),
  ];
  const buttons = [
    query.size > 0 && h("a", { href: "#/events" }, "Clear"),
    h("button", { id: "search", class: "primary" }, "Search"),
  ];
  return form(h("div", { class: "criteria" }, fields), buttons, search);
}

/** @param {Visit} visit */
export function eventsPage(visit) {
  if (visit.id) return eventPage(visit);
  const criteria = searchForm(visit.query);
  // The event stream can select by channel only.
  const isLive = [...visit.query.keys()].every((name) => name === "type");
  const list = (isLive ? liveTail : searchResults)(visit, (error) =>
    labelledMessage(criteria, error),
  );
  return [
    pageHeader("Events", "The log, newest first. Open an event to see what became of it."),
    h("search", { class: "card" }, criteria),
    h("section", { class: "card log" }, list),
  ];
}
