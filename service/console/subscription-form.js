// Creating and editing a subscription.

import { ApiError, call, post, send } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { itemsIn, nameOf } from "./format.js";
import { field, input, options } from "./forms.js";
import { showSecret } from "./secret.js";
import { may, roles } from "./status.js";
import { actions, button, toast } from "./widgets.js";

/** @import { Values } from "./forms.js" */
/** @import { Subscription } from "./types.js" */

const removalPrefix = "remove:";

/**
 * @param {string} name
 * @param {string[]} choices
 * @param {string} [chosen]
 */
function select(name, choices, chosen) {
  return h("select", { name }, options(choices, chosen));
}

/**
 * @param {string} name
 * @param {string} [text]
 */
function textarea(name, text) {
  return h("textarea", { name, rows: 2, spellcheck: "false", class: "mono" }, text);
}

/** @param {string[]} names Of the stored headers. */
function headerRemovals(names) {
  const boxes = names.map((name) =>
    h("label", {}, input(removalPrefix + name, { type: "checkbox" }), `Remove ${name}`),
  );
  return names.length > 0 && h("div", { class: "actions" }, boxes);
}

/**
 * @param {boolean} isPull
 * @param {Subscription} [present]
 */
function rareFields(isPull, present) {
  const sources = textarea("match_sources", present?.match_sources.join("\n"));
  const inFlight = input("max_in_flight", {
    type: "number",
    value: present?.max_in_flight ?? (isPull ? 10_000 : 16),
  });
  const rate = input("max_per_second", { type: "number", value: present?.max_per_second ?? 0 });
  const kept = present?.header_names.length ? " Those that you do not name stay as they are." : "";
  return [
    h(
      "div",
      { class: "pairs" },
      field(
        "Role",
        select(
          "role",
          roles.filter((role) => may(role)),
          present?.role,
        ),
      ),
      field(isPull ? "Events leased at once" : "Requests in flight", inFlight),
      field(isPull ? "Events a second" : "Requests a second", rate, "0 sets no limit."),
      field("When full", select("when_full", ["refuse", "skip"], present?.when_full)),
      field("Format", select("format", ["envelope", "cloudevents"], present?.format)),
      // Changing it would need a new secret too.
      !present && !isPull && field("Signing", select("signing", ["olivares", "standard-webhooks"])),
    ),
    field("Sources", sources, "One to a line. Empty means any source."),
    !isPull &&
      field(
        "Headers",
        textarea("headers"),
        `Name: value, one to a line. They are never shown again.${kept}`,
      ),
    headerRemovals(present?.header_names ?? []),
    !present &&
      !isPull &&
      field("Your own secret", input("secret"), "Leave it empty to have one made."),
  ];
}

/**
 * @param {boolean} isPull
 * @param {Subscription} [present]
 */
function fields(isPull, present) {
  const endpoint = input("endpoint", {
    type: "url",
    required: true,
    value: present?.endpoint,
    placeholder: "https://example.com/webhooks",
  });
  const types = input("event_types", {
    value: present?.event_types.join(", "),
    placeholder: "order.*, audit.recorded",
  });
  return [
    field(
      "Name",
      input("name", { value: present?.name, required: isPull, pattern: isPull && ".*\\S.*" }),
      isPull ? "Consumers ask for its events by this name." : undefined,
    ),
    !isPull &&
      field("Endpoint", endpoint, "HTTPS on a public address, unless the service allows others."),
    field("Channels", types, "Names or patterns. Empty means all that its role may receive."),
    isPull &&
      !present &&
      h(
        "label",
        {},
        input("ordered", { type: "checkbox", checked: true }),
        "Keep each subject's events in order",
      ),
    h(
      "details",
      {},
      h("summary", {}, "More settings"),
      h("div", { class: "form" }, rareFields(isPull, present)),
    ),
  ];
}

/**
 * The headers to set, and null for each one to remove.
 * @param {Values} values
 */
function headersIn(values) {
  const removed = Object.keys(values)
    .filter((name) => name.startsWith(removalPrefix))
    .map((name) => [name.slice(removalPrefix.length), null]);
  const typed = itemsIn(values.headers ?? "", "\n").map((line) => {
    const colon = line.indexOf(":");
    if (colon < 1) throw new Error("Write each header as Name: value.");
    return [line.slice(0, colon).trim(), line.slice(colon + 1).trim()];
  });
  const changes = [...removed, ...typed];
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

/**
 * @param {Values} values
 * @returns {Record<string, unknown>}
 */
function settingsIn(values) {
  const { name, endpoint, role, format, signing, when_full } = values;
  return {
    name,
    endpoint,
    role,
    format,
    signing,
    when_full,
    event_types: itemsIn(values.event_types),
    match_sources: itemsIn(values.match_sources, "\n"),
    max_in_flight: Number(values.max_in_flight),
    max_per_second: Number(values.max_per_second),
    ordered: values.ordered ? true : undefined,
    headers: headersIn(values),
    secret: values.secret || undefined,
  };
}

/**
 * @param {Record<string, unknown>} before
 * @param {Record<string, unknown>} after
 */
function namesThatDiffer(before, after) {
  return Object.keys(after).filter(
    (name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]),
  );
}

/**
 * Sends the edited settings alone, and refuses to overwrite one that someone else has changed.
 * @param {Subscription} opened As it was when the form was filled in.
 * @param {Values} initial
 * @param {Values} values
 */
async function save(opened, initial, values) {
  const path = `subscriptions/${opened.id}`;
  const settings = settingsIn(values);
  const edited = namesThatDiffer(settingsIn(initial), settings);
  const changedByOthers = namesThatDiffer({ ...opened }, await call(path));
  const conflicts = edited.filter((name) => changedByOthers.includes(name));
  if (conflicts.length > 0) {
    // The form puts its label in place of the name.
    throw new Error(`${conflicts[0]} was changed by someone else. Cancel, and edit again.`);
  }
  const body = Object.fromEntries(edited.map((name) => [name, settings[name]]));
  await send(path, { method: "PATCH", body });
}

function createWebhook() {
  ask({ title: "New webhook", content: fields(false), verb: "Create" }, async (values) => {
    /** @type {{secret: string}} */
    const { secret } = await post("subscriptions", settingsIn(values));
    showSecret(secret);
  });
}

function createPull() {
  ask({ title: "New pull subscription", content: fields(true), verb: "Create" }, async (values) => {
    /** @type {Subscription} */
    const { id } = await post("subscriptions", settingsIn(values));
    location.hash = `#/subscriptions/${id}`;
  });
}

export function createButtons() {
  return (
    may("editor") &&
    actions(
      button("New pull subscription", createPull),
      button("New webhook", createWebhook, "primary"),
    )
  );
}

/** @param {Subscription} subscription */
export function edit(subscription) {
  const title = `Edit ${nameOf(subscription)}`;
  const content = fields(subscription.endpoint === "", subscription);
  const more = /** @type {HTMLElement} */ (content.at(-1));
  ask({ title, content, verb: "Save" }, async (values, initial) => {
    await save(subscription, initial, values).catch((error) => {
      // The refusal names headers, whose fields may be folded away.
      const isAboutHeaders = error instanceof ApiError && error.status === 409;
      if (isAboutHeaders) more.setAttribute("open", "");
      throw error;
    });
    toast("Saved.");
  });
}
