// The catalog: built-in channels, and the tenant's own schemas.

import { listAll, send } from "./api.js";
import { show } from "./dialogs.js";
import { h } from "./dom.js";
import { jsonBlock, memberOf } from "./json-text.js";
import { live } from "./live.js";
import { badge, button, card, chips, emptyState, facts, pageHeader, table } from "./widgets.js";

/** @import { Channel, Schema, Visit } from "./types.js" */

/** @param {{type: string}} channel */
function tailLink({ type }) {
  const href = `#/events?${new URLSearchParams({ type })}`;
  return h("a", { href, "aria-label": `Tail ${type}` }, "Tail");
}

/** @param {Channel} channel */
function showChannel({ type, summary, transport, permission, least_role, schema }) {
  show(type, [
    h("p", {}, summary),
    facts({ Transport: transport, Permission: permission, "Least role": least_role }),
    jsonBlock(JSON.stringify(schema)),
  ]);
}

/** @param {Schema} schema */
async function showSchema({ type, version, description, required, compatibility }) {
  const response = await send(`schemas/${encodeURIComponent(type)}/${version}`);
  const json = memberOf(await response.text(), "json_schema");
  show(`${type}, version ${version}`, [
    description && h("p", {}, description),
    facts({ "Required fields": chips(required, "None"), Compatibility: compatibility }),
    json !== "null" && jsonBlock(json),
  ]);
}

/** @param {Channel[]} channels */
function channelTable(channels) {
  return table(channels, (row) => row.type, [
    ["Channel", (row) => button(row.type, () => showChannel(row), "link mono"), "lead"],
    ["Meaning", (row) => row.summary, "prose"],
    ["Transport", (row) => row.transport],
    ["Stability", (row) => badge(row.stability, row.stability === "stable" ? "good" : "plain")],
    ["Least role", (row) => row.least_role],
    ["Actions", tailLink, "controls"],
  ]);
}

/** @param {Schema[]} schemas */
function schemaTable(schemas) {
  if (schemas.length === 0) {
    const how = [
      "A channel needs none. To have its payloads checked, use ",
      h("code", {}, "busway schemas"),
      ".",
    ];
    return emptyState("No schemas yet", how);
  }
  return table(schemas, (row) => row.id, [
    ["Channel", (row) => button(row.type, () => showSchema(row), "link mono"), "lead"],
    ["Meaning", (row) => row.description, "prose"],
    ["Version", (row) => row.version],
    ["Durable", (row) => (row.durable ? "yes" : "no")],
    ["Least role", (row) => row.least_role],
    ["Actions", tailLink, "controls"],
  ]);
}

/** @param {Visit} visit */
export function catalogPage({ signal }) {
  /** @type {Channel[] | undefined} */
  let channels;
  return [
    pageHeader("Catalog", "The channels that have a schema, and who may read each."),
    live(signal, async () => [
      card("Your channels", schemaTable(await listAll("schemas"))),
      card("Built-in channels", channelTable((channels ??= await listAll("event-types")))),
    ]),
  ];
}
