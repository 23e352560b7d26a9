// Creating and editing a subscription.

import { post, send } from "./api.js";
import { ask, showSecret } from "./dialogs.js";
import { h } from "./dom.js";
import { itemsIn, nameOf } from "./format.js";
import { field, input, options } from "./forms.js";
import { may, roles } from "./status.js";
import { button, toast } from "./widgets.js";

/** @import { Values } from "./forms.js" */
/** @import { Subscription } from "./types.js" */

/**
 * @param {string} name
 * @param {string[]} choices
 * @param {string} [chosen]
 */
function select(name, choices, chosen) {
  return h("select", { name }, options(choices, chosen));
}

/** @param {Subscription} [present] */
function rareFields(present) {
  const sources = input("match_sources", { value: present?.match_sources.join(", ") });
  const inFlight = input("max_in_flight", { type: "number", value: present?.max_in_flight ?? 16 });
  const headers = h("textarea", { name: "headers", rows: 2, spellcheck: "false", class: "mono" });
  const kept = present ? " Empty keeps the present ones, unless the host changes." : "";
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
      field("Requests in flight", inFlight),
      field("Format", select("format", ["envelope", "cloudevents"], present?.format)),
      // Changing it would need a new secret too.
      !present && field("Signing", select("signing", ["olivares", "standard-webhooks"])),
    ),
    field("Sources", sources, "With commas between. Empty means any source."),
    field("Headers", headers, `Name: value, one to a line. They are never shown again.${kept}`),
    !present && field("Your own secret", input("secret"), "Leave it empty to have one made."),
  ];
}

/** @param {Subscription} [present] */
function fields(present) {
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
    field("Name", input("name", { value: present?.name })),
    field("Endpoint", endpoint, "HTTPS on a public address, unless the service allows others."),
    field("Channels", types, "Names or patterns. Empty means all that its role may receive."),
    h(
      "details",
      {},
      h("summary", {}, "More settings"),
      h("div", { class: "form" }, rareFields(present)),
    ),
  ];
}

/** @param {string} text */
function headersIn(text) {
  const pairs = text.split(/\s*\n\s*/).map((line) => {
    const colon = line.indexOf(":");
    if (colon < 1) throw new Error("Write each header as Name: value.");
    return [line.slice(0, colon).trim(), line.slice(colon + 1).trim()];
  });
  return Object.fromEntries(pairs);
}

/** @param {Values} values */
function settingsIn(values) {
  return {
    ...values,
    event_types: itemsIn(values.event_types),
    match_sources: itemsIn(values.match_sources),
    max_in_flight: Number(values.max_in_flight),
    headers: values.headers ? headersIn(values.headers) : undefined,
    secret: values.secret || undefined,
  };
}

function create() {
  ask({ title: "New subscription", content: fields(), verb: "Create" }, async (values) => {
    /** @type {{secret: string}} */
    const { secret } = await post("subscriptions", settingsIn(values));
    showSecret(secret);
  });
}

export function createButton() {
  return may("editor") && button("New subscription", create, "primary");
}

/** @param {Subscription} subscription */
export function edit(subscription) {
  const title = `Edit ${nameOf(subscription)}`;
  ask({ title, content: fields(subscription), verb: "Save" }, async (values) => {
    await send(`subscriptions/${subscription.id}`, { method: "PATCH", body: settingsIn(values) });
    toast("Saved.");
  });
}
