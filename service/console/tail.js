// The live tail of events.

import { show } from "./dialogs.js";
import { h, render } from "./dom.js";
import { count, counted, itemsIn, messageOf } from "./format.js";
import { input } from "./forms.js";
import { jsonBlock, memberOf } from "./json-text.js";
import { session } from "./session.js";
import { follow } from "./stream.js";
import { actions, badge, button, emptyState, muted, notice, pageHeader, table } from "./widgets.js";

/** @import { Gap, Visit } from "./types.js" */
/** @typedef {{seq: number, json: string, summary?: ReturnType<typeof summarise>}} Row */

const mostRows = 200;
/** How far back a filtered tail looks for its first rows. */
const filteredLookBack = 10_000;
const drawMs = 250;
const previewLength = 200;
const restartNotice =
  "The log no longer has the events that were shown, as after a restore from a backup. The list has started over.";

/** @param {string} json */
function summarise(json) {
  /** @type {(name: string) => string} */
  const text = (name) => JSON.parse(memberOf(json, name) || '""');
  const preview = memberOf(json, "Payload", previewLength);
  return { time: text("Time"), type: text("Type"), source: text("Source"), preview };
}

/** @param {string} time */
function clock(time) {
  const date = new Date(time);
  const millis = String(date.getMilliseconds()).padStart(3, "0");
  return h("time", { datetime: time, title: time }, `${date.toTimeString().slice(0, 8)}.${millis}`);
}

/** @param {Row[]} rows */
function eventTable(rows) {
  // Only events that get drawn are read, so a fast stream costs little.
  const events = rows.map((row) => ({ ...row, ...(row.summary ??= summarise(row.json)) }));
  /** @param {Row} row */
  const opener = ({ seq, json }) =>
    button(String(seq), () => show(`Event ${seq}`, jsonBlock(json)), "link covers-row");
  return table(events.reverse(), (row) => row.seq, [
    ["Seq", opener, "seq"],
    ["Time", (row) => clock(row.time), "time"],
    ["Channel", (row) => row.type, "channel"],
    ["Source", (row) => row.source, "source"],
    ["Payload", (row) => row.preview, "payload"],
  ]);
}

class Tail {
  controls = h("div", { class: "actions" });
  list = h("div");
  /** @type {Row[]} */
  #rows = [];
  /**
   * What is shown while paused.
   * @type {{rows: Row[], received: number} | undefined}
   */
  #frozen;
  /** @type {Gap | undefined} */
  #gap;
  #state = badge("Connecting", "plain");
  #refusal = "";
  #hasRestarted = false;
  #received = 0;
  #timer = 0;
  #isFiltered;

  /** @param {boolean} isFiltered */
  constructor(isFiltered) {
    this.#isFiltered = isFiltered;
    this.#draw();
  }

  /**
   * @param {number} seq
   * @param {string} json
   */
  event(seq, json) {
    if (this.#rows.push({ seq, json }) > mostRows) this.#rows.shift();
    this.#received += 1;
    this.#drawSoon();
  }

  /** @param {Gap} gap */
  gap(gap) {
    this.#gap = gap;
    this.#drawSoon();
  }

  restart() {
    this.#rows = [];
    this.#received = 0;
    this.#frozen = this.#gap = undefined;
    this.#hasRestarted = true;
    this.#draw();
  }

  /** @param {boolean} isConnected */
  connection(isConnected) {
    this.#state = isConnected ? badge("Live", "good") : badge("Reconnecting", "warn");
    this.#drawSoon();
  }

  /** @param {unknown} error */
  refused(error) {
    this.#refusal = messageOf(error);
    this.#draw();
  }

  #togglePause() {
    this.#frozen = this.#frozen ? undefined : { rows: [...this.#rows], received: this.#received };
    this.#draw();
  }

  #drawSoon() {
    this.#timer ||= setTimeout(() => this.#draw(), drawMs);
  }

  #draw() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const frozen = this.#frozen;
    render(
      this.controls,
      !this.#refusal && [
        frozen
          ? badge(`Paused, ${count(this.#received - frozen.received)} new`, "plain")
          : this.#state.cloneNode(true),
        button(frozen ? "Resume" : "Pause", () => this.#togglePause()),
      ],
    );
    const gap = this.#gap;
    render(this.list, [
      this.#hasRestarted && notice(restartNotice, "warn"),
      gap && notice(`Seq ${gap.from_seq} to ${gap.to_seq} had already left the log.`, "warn"),
      this.#content(frozen?.rows ?? this.#rows),
    ]);
  }

  /** @param {Row[]} rows */
  #content(rows) {
    if (this.#refusal) return notice(this.#refusal, "bad");
    if (rows.length > 0) {
      const summary = `The newest ${counted(rows.length, "event")} of ${count(this.#received)} read`;
      return [eventTable(rows), h("footer", {}, muted(summary))];
    }
    if (this.#isFiltered) {
      const scope = `None of the last ${count(filteredLookBack)} events matches. New ones appear here.`;
      return emptyState("Waiting for a matching event", scope);
    }
    const tenant = session.tenant && ` --tenant '${session.tenant.replaceAll("'", "'\\''")}'`;
    const command = `busway pub --server ${location.origin}${tenant} --type order.paid`;
    const example = h("code", {}, `echo '{"order":1}' | ${command}`);
    return emptyState("Waiting for events", "With a key in BUSWAY_KEY, publish one:", example);
  }
}

/** @param {Visit} visit */
export function tailPage({ query, signal }) {
  const types = itemsIn(query.get("type") ?? "");
  const lookBack = types.length > 0 ? filteredLookBack : mostRows;
  const tail = new Tail(types.length > 0);
  follow({ types, lookBack, signal }, tail).catch((error) => tail.refused(error));

  const filter = input("type", {
    id: "channels",
    type: "search",
    value: types.join(", "),
    placeholder: "Channels, such as order.*, audit.>",
    "aria-label": "Channels",
  });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = `#/events?${new URLSearchParams({ type: filter.value })}`;
  };
  const search = h(
    "form",
    { role: "search", onsubmit },
    actions(filter, h("button", {}, "Filter")),
  );
  return [
    pageHeader("Events", "The log as it grows, newest first. Open an event to see all of it."),
    h("section", { class: "card tail" }, h("header", {}, search, tail.controls), tail.list),
  ];
}
