// The dead letters of the bus, and redriving or discarding them.

import { post, send } from "./api.js";
import { ask, show } from "./dialogs.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { elementsOf, jsonBlock, memberOf } from "./json-text.js";
import { Pager } from "./pager.js";
import { groupLink } from "./progress.js";
import { monitor } from "./status.js";
import {
  actions,
  button,
  card,
  emptyState,
  facts,
  moment,
  notice,
  table,
  toast,
} from "./widgets.js";

/** @import { BusDeadLetter, List } from "./types.js" */
/** @typedef {BusDeadLetter & {json: string}} Letter With its event's own text. */
/** @typedef {{group: string, id?: BusDeadLetter["id"], through?: number}} Choice */

/**
 * @param {"redrive" | "purge"} action
 * @param {Choice} choice
 */
async function act(action, choice) {
  /** @type {{count: number}} */
  const { count } = await post(`/v1/bus/dead-letters/${action}`, choice);
  const amount = counted(count, "dead letter");
  toast(action === "redrive" ? `Queued ${amount} again.` : `Discarded ${amount}.`);
}

/**
 * @param {"redrive" | "purge"} action
 * @param {Choice} choice
 * @param {number} count
 */
function confirm(action, choice, count) {
  const discards = action === "purge";
  const verb = discards ? "Discard" : "Redrive";
  const effect = discards
    ? `${choice.group} will not get the events. This cannot be undone.`
    : `Only ${choice.group} gets the events again.`;
  const title = `${verb} ${counted(count, "dead letter")}?`;
  ask({ title, content: h("p", {}, effect), verb, discards }, () => act(action, choice));
}

/**
 * Dead letters that arrive after the count are left alone.
 * @param {"redrive" | "purge"} action
 * @param {string} group
 */
async function actOnAll(action, group) {
  /** @type {{count: number, through: number}} */
  const { count, through } = await post(`/v1/bus/dead-letters/${action}`, { group, dry_run: true });
  if (count === 0) throw new Error("There are none left.");
  confirm(action, { group, through }, count);
}

/** @param {Letter} letter */
function showLetter(letter) {
  show(`Dead letter of ${letter.subscriber}`, [
    facts({
      Attempts: letter.attempts,
      "First failure": moment(letter.first_failure),
      "Last failure": moment(letter.last_failure),
      Reason: letter.reason,
    }),
    letter.event ? jsonBlock(letter.json) : notice("The service cannot read its event.", "info"),
  ]);
}

/**
 * @param {Letter[]} letters
 * @param {boolean} isMixed Whether they can be of several groups.
 */
function letterTable(letters, isMixed) {
  /** @param {Letter} row */
  const event = (row) => [
    button(row.event?.Type ?? "Unreadable", () => showLetter(row), "link mono"),
    h("small", { class: "clip muted" }, row.event?.ID),
  ];
  /** @param {Letter} row */
  const controls = ({ subscriber: group, id }) =>
    actions(
      button("Redrive", () => act("redrive", { group, id }).then(() => monitor.poll()), "small"),
      button("Discard", () => confirm("purge", { group, id }, 1), "small risky"),
    );
  return table(letters, (row) => `${row.subscriber} ${row.id}`, [
    ["Event", event, "lead"],
    isMixed && ["Group", (row) => groupLink(row.subscriber)],
    ["Reason", (row) => row.reason, "prose"],
    ["Attempts", (row) => row.attempts, "number"],
    ["Last failure", (row) => moment(row.last_failure)],
    ["Actions", controls, "controls"],
  ]);
}

export class BusDeadLetters {
  #group;
  /** @type {Pager<Letter>} */
  #pager = new Pager();

  /** @param {string} group Empty means all. */
  constructor(group) {
    this.#group = group;
  }

  /** @param {() => unknown} refresh */
  async view(refresh) {
    const group = this.#group;
    const page = await this.#pager.load((cursor) => this.#read(cursor));
    const isEmpty = page.items.length === 0 && !page.has_more;
    const content = isEmpty
      ? emptyState("No dead letters", "An event ends here when its handler fails for good.")
      : letterTable(page.items, !group);
    const controls = actions(
      button("Redrive all", () => actOnAll("redrive", group), "small"),
      button("Discard all", () => actOnAll("purge", group), "small risky"),
    );
    const body = [content, this.#pager.controls(page, refresh)];
    return card("Dead letters", body, group && !isEmpty && controls);
  }

  /**
   * @param {string} cursor
   * @returns {Promise<List<Letter>>}
   */
  async #read(cursor) {
    const query = new URLSearchParams({ group: this.#group, cursor, limit: "50" });
    const answer = await (await send(`/v1/bus/dead-letters?${query}`)).text();
    /** @type {List<BusDeadLetter>} */
    const page = JSON.parse(answer);
    const items = elementsOf(memberOf(answer, "items")).map((text, index) => ({
      ...page.items[index],
      json: memberOf(text, "event"),
    }));
    return { ...page, items };
  }
}
