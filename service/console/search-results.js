// One page of the events that match a search.

import { h, render } from "./dom.js";
import { eventTable, logRange, pageLink, searchNotices, searchProgress } from "./event-list.js";
import { EventSearch } from "./event-search.js";
import { counted, itemsIn } from "./format.js";
import { actions, emptyState, muted, notice } from "./widgets.js";

/** @import { Visit } from "./types.js" */

/**
 * The address has `seq` for the page that begins there, or `after` for the page of newer events.
 * @param {URLSearchParams} query
 */
function criteriaIn(query) {
  const criteria = new URLSearchParams();
  for (const type of itemsIn(query.get("type") ?? "")) criteria.append("type", type);
  for (const name of ["id", "subject", "since_time", "until_time"]) {
    const value = query.get(name);
    if (value) criteria.set(name, value);
  }
  if (query.has("after")) criteria.set("since_seq", String(Number(query.get("after")) + 1));
  else criteria.set("before_seq", String(query.has("seq") ? Number(query.get("seq")) + 1 : 0));
  return criteria;
}

/**
 * @param {EventSearch} search
 * @param {URLSearchParams} query
 */
function nothingFound({ page }, query) {
  const title = page?.restricted ? "No match that your key may read" : "No event matches";
  const [seq, after] = [query.get("seq"), query.get("after")];
  const range = after ? `after Seq ${after}` : seq && `up to Seq ${seq}`;
  const scope = range ? `The search covered the events ${range}.` : "All of it was searched.";
  return emptyState(title, [page && logRange(page.log), " ", scope]);
}

/**
 * @param {EventSearch} search
 * @param {URLSearchParams} query
 */
function results(search, query) {
  const { isDone, hasMore } = search;
  const events = search.events.toSorted((a, b) => b.seq - a.seq);
  const [seq, after] = [query.get("seq"), query.get("after")];
  // The service looks for an ID from the oldest event onward.
  const isForward = after !== null || query.has("id");
  const newest = events.at(0)?.seq ?? Number(seq);
  const hasNewer = isForward ? hasMore : seq !== null && newest < (search.page?.log.last_seq ?? 0);
  const older = isForward ? after : hasMore && String((events.at(-1)?.seq ?? 0) - 1);
  const links = actions(
    (seq ?? after) && pageLink("Newest", query),
    hasNewer && pageLink("Newer", query, { after: String(newest) }),
    older && pageLink("Older", query, { seq: older }),
  );
  return [
    searchNotices(search),
    events.length > 0 ? eventTable(events) : isDone && nothingFound(search, query),
    isDone
      ? h("footer", {}, muted(counted(events.length, "event")), links)
      : searchProgress(search),
  ];
}

/**
 * @param {Visit} visit
 * @param {(error: unknown) => string} explain
 */
export function searchResults({ query, signal }, explain) {
  const list = h("div");
  const search = new EventSearch();
  const draw = () => render(list, results(search, query));
  draw();
  search
    .run(criteriaIn(query), signal, draw)
    .catch((error) => render(list, notice(explain(error), "bad")));
  return [h("header", {}, h("h2", {}, "Search results")), list];
}
