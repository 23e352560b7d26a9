// The keys that a consumer group has parked, and releasing them.

import { call, post } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { count, counted } from "./format.js";
import { Pager } from "./pager.js";
import { monitor } from "./status.js";
import { actions, button, card, due, emptyState, muted, table, toast } from "./widgets.js";

/** @import { Group, ParkedKey } from "./types.js" */

/**
 * @param {"retry" | "dead-letter"} action
 * @param {Group} group
 * @param {string} key
 */
async function request(action, { name, members }, key) {
  /** @type {{count: number}} */
  const answer = await post(`/v1/bus/parked-keys/${action}`, { group: name, key });
  const effect = action === "retry" ? "be tried again" : "move to the dead letters";
  const delay = members === 0 ? " when a member starts" : "";
  toast(`${counted(answer.count, "event")} will ${effect}${delay}.`);
}

/**
 * @param {Group} group
 * @param {ParkedKey} parked
 */
function giveUp(group, { key, events }) {
  const which = key ? `of the key ${key}` : "without a key";
  const effect = "If you redrive them later, they arrive after newer events.";
  const content = h("p", {}, `The parked events ${which} become dead letters. ${effect}`);
  const title = `Give up on ${counted(events, "parked event")}?`;
  ask({ title, content, verb: "Give up", discards: true }, () =>
    request("dead-letter", group, key),
  );
}

/**
 * @param {Group} group
 * @param {ParkedKey[]} keys
 */
function keyTable(group, keys) {
  /** @param {ParkedKey} row */
  const controls = (row) =>
    actions(
      button(
        "Retry now",
        () => request("retry", group, row.key).then(() => monitor.poll()),
        "small",
      ),
      button("Give up", () => giveUp(group, row), "small risky"),
    );
  return table(keys, (row) => `key ${row.key}`, [
    ["Key", (row) => row.key || muted("No key"), "lead prose"],
    ["Last error", (row) => row.last_error, "prose"],
    ["Events", (row) => count(row.events), "number"],
    ["Attempts", (row) => count(row.attempts), "number"],
    ["Next attempt", (row) => due(row.next_attempt_at)],
    ["Actions", controls, "controls"],
  ]);
}

export class ParkedKeys {
  /** @type {Pager<ParkedKey>} */
  #pager = new Pager();

  /**
   * @param {Group} group
   * @param {() => unknown} refresh
   */
  async view(group, refresh) {
    const page = await this.#pager.load((cursor) =>
      call(`/v1/bus/parked-keys?${new URLSearchParams({ group: group.name, cursor })}`),
    );
    const content =
      page.items.length > 0
        ? keyTable(group, page.items)
        : emptyState("No parked keys", "A key is parked while one of its events awaits a retry.");
    return card("Parked keys", [content, this.#pager.controls(page, refresh)]);
  }
}
