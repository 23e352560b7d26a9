// The recorded attempts of one delivery.

import { h } from "./dom.js";
import { count, localTime } from "./format.js";
import { table } from "./widgets.js";

/** @import { Attempt, Fate } from "./types.js" */

/** @param {Attempt} attempt */
function outcome({ status, error, reply }) {
  // A pull subscription's attempts have no HTTP status.
  const text = error || (status ? `HTTP ${status}` : "Acknowledged");
  const attributes = { class: "reply", tabindex: 0, role: "region", "aria-label": "Reply" };
  return [text, reply && h("pre", attributes, reply)];
}

/** @param {Fate} fate */
export function attemptList({ history }) {
  if (history.length === 0) return null;
  const rows = history.map((attempt, index) => ({ ...attempt, index }));
  return table(rows, (row) => row.index, [
    ["Attempted", ({ at }) => h("time", { datetime: at, title: at }, localTime(at)), "when"],
    ["Took", (row) => `${count(row.duration_ms)} ms`, "number took"],
    ["Outcome", outcome, "prose"],
  ]);
}
