// Dead letters: why each failed, and redriving or discarding them.

import { listAll, post } from "./api.js";
import { Deliveries } from "./deliveries.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { count, counted, nameOf } from "./format.js";
import { live } from "./live.js";
import { lastError, progressOf, stateBadge, subscriptionLink } from "./progress.js";
import { may } from "./status.js";
import { actions, button, card, pageHeader, table, toast } from "./widgets.js";

/** @import { Progress, Subscription, Visit } from "./types.js" */
/** @typedef {"dead" | "denied"} Shelf */

/**
 * @param {number} value
 * @param {Shelf} shelf
 */
function letters(value, shelf) {
  return shelf === "dead"
    ? counted(value, "dead letter")
    : counted(value, "denied delivery", "denied deliveries");
}

/**
 * Counts the dead letters that exist now. `act` leaves out any that arrive later.
 * @param {"redrive" | "purge"} action
 * @param {Progress[]} owners
 * @param {Shelf} shelf
 */
async function countLetters(action, owners, shelf) {
  const path = `dead-letters/${action}`;
  /** @type {object[]} */
  const choices = [];
  let present = 0;
  for (const owner of owners) {
    const choice = { subscription: owner.id, status: shelf };
    /** @type {{count: number, through: number}} */
    const answer = await post(path, { ...choice, dry_run: true });
    present += answer.count;
    choices.push({ ...choice, through: answer.through });
  }
  if (present === 0) throw new Error("There are none left.");
  const act = async () => {
    let done = 0;
    for (const choice of choices) {
      /** @type {{count: number}} */
      const answer = await post(path, choice);
      done += answer.count;
    }
    return letters(done, shelf);
  };
  return { amount: letters(present, shelf), act };
}

/**
 * @param {Progress[]} owners
 * @param {Shelf} shelf
 */
async function redrive(owners, shelf) {
  const { amount, act } = await countLetters("redrive", owners, shelf);
  const whom = owners.length === 1 ? nameOf(owners[0]) : counted(owners.length, "subscription");
  const content = h("p", {}, `Each is queued again for ${whom}, with a fresh set of retries.`);
  ask({ title: `Redrive ${amount}?`, content, verb: "Redrive" }, async () => {
    toast(`Queued ${await act()} again.`);
  });
}

/**
 * @param {Progress} owner
 * @param {Shelf} shelf
 */
async function discard(owner, shelf) {
  const { amount, act } = await countLetters("purge", [owner], shelf);
  const content = h(
    "p",
    {},
    `They will not be delivered to ${nameOf(owner)}. This cannot be undone.`,
  );
  ask({ title: `Discard ${amount}?`, content, verb: "Discard", discards: true }, async () => {
    toast(`Discarded ${await act()}.`);
  });
}

/**
 * @param {Subscription[]} subscriptions
 * @param {Shelf} shelf
 */
function bySubscription(subscriptions, shelf) {
  const rows = subscriptions
    .map((row) => ({ ...row, ...progressOf(row) }))
    .filter((row) => row[shelf] > 0);
  if (rows.length === 0) return null;
  /** @param {Progress} row */
  const controls = (row) =>
    actions(
      button("Redrive all", () => redrive([row], shelf), "small"),
      button("Discard all", () => discard(row, shelf), "small risky"),
    );
  const list = table(rows, (row) => row.id, [
    ["Subscription", subscriptionLink, "lead"],
    ["State", stateBadge],
    ["Last error", (row) => shelf === "dead" && lastError(row), "prose"],
    ["Letters", (row) => count(row[shelf]), "number"],
    ["Actions", (row) => may("admin", row) && controls(row), "controls"],
  ]);
  const allowed = rows.filter((row) => may("admin", row));
  const everything = button("Redrive everything", () => redrive(allowed, shelf), "small primary");
  return card("By subscription", list, allowed.length > 1 && everything);
}

/** @param {Visit} visit */
export function deadLettersPage({ query, signal }) {
  const only = query.get("subscription") ?? "";
  const deliveries = new Deliveries(["dead", "denied"], only);
  if (query.get("status") === "denied") deliveries.status = "denied";
  return [
    pageHeader(
      "Dead letters",
      "Deliveries that were given up. Each keeps its event until it is redriven or discarded.",
      only && h("a", { href: "#/dead-letters" }, "Show every subscription"),
    ),
    live(signal, async (refresh) => {
      /** @type {Subscription[]} */
      const all = await listAll("subscriptions");
      const chosen = all.filter(({ id }) => !only || id === only);
      const list = await deliveries.view("Letters", chosen, refresh);
      return [bySubscription(chosen, deliveries.status === "denied" ? "denied" : "dead"), list];
    }),
  ];
}
