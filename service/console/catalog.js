// The catalog: built-in channels, and the tenant's own schemas.

import { listAll, send } from "./api.js";
import { show } from "./dialogs.js";
import { h, render } from "./dom.js";
import { itemsIn } from "./format.js";
import { input } from "./forms.js";
import { jsonBlock, memberOf } from "./json-text.js";
import { live } from "./live.js";
import { protobufFields } from "./protobuf-fields.js";
import { jsonFields } from "./schema-fields.js";
import {
  badge,
  button,
  card,
  chips,
  emptyState,
  facts,
  muted,
  pageHeader,
  table,
} from "./widgets.js";

/** @import { Channel, PayloadField, Schema, Visit } from "./types.js" */

/** @param {{type: string}} channel */
function tailLink({ type }) {
  const href = `#/events?${new URLSearchParams({ type })}`;
  return h("a", { href, "aria-label": `Tail ${type}` }, "Tail");
}

/** @param {Schema} schema */
function fieldsOf({ json_schema, required, descriptor_set, message }) {
  return message ? protobufFields(descriptor_set, message) : jsonFields(json_schema, required);
}

/** @param {PayloadField[]} fields */
function fieldTable(fields) {
  if (fields.length === 0) return muted("The schema itself names no fields.");
  /** @param {PayloadField} row */
  const meaning = ({ description, values }) => [
    description,
    values.length > 0 && chips(values, ""),
  ];
  return table(fields, (row) => row.name, [
    ["Field", (row) => h("span", { class: "mono" }, row.name), "lead"],
    ["Type", (row) => row.types.join(" or ") || muted("–")],
    ["Required", (row) => (row.required ? "yes" : muted("no"))],
    ["Meaning", meaning, "prose"],
  ]);
}

/** @param {string} json */
function source(json) {
  return h("details", {}, h("summary", {}, "JSON Schema"), jsonBlock(json));
}

/** @param {Channel} channel */
function showChannel({ type, summary, transport, permission, least_role, schema }) {
  show(type, [
    h("p", {}, summary),
    facts({ Transport: transport, Permission: permission, "Least role": least_role }),
    fieldTable(jsonFields(schema)),
    source(JSON.stringify(schema)),
  ]);
}

/** @param {Schema} schema */
async function showSchema(schema) {
  const { type, version, description, message, compatibility } = schema;
  const response = await send(`schemas/${encodeURIComponent(type)}/${version}`);
  const json = memberOf(await response.text(), "json_schema");
  show(`${type}, version ${version}`, [
    description && h("p", {}, description),
    facts({ Message: message || false, Compatibility: compatibility }),
    fieldTable(fieldsOf(schema)),
    json !== "null" && source(json),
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

/**
 * What a search looks in, for each row.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => [type: string, meaning: string, fields: PayloadField[]]} describe
 */
function indexed(rows, describe) {
  return rows.map((row) => {
    const [type, meaning, fields] = describe(row);
    const text = [type, meaning, ...fields.map(({ name }) => name)].join(" ").toLowerCase();
    return { row, text };
  });
}

/**
 * @template Row
 * @param {{row: Row, text: string}[]} index
 * @param {string} search
 * @param {(rows: Row[]) => HTMLElement} view
 */
function matches(index, search, view) {
  const words = itemsIn(search.toLowerCase(), " ");
  const found = index.filter(({ text }) => words.every((word) => text.includes(word)));
  if (found.length > 0 || index.length === 0) return view(found.map(({ row }) => row));
  return emptyState("No channel matches", "The search covers names, meanings and fields.");
}

/** @param {Visit} visit */
export function catalogPage({ signal }) {
  const search = input("catalog", {
    type: "search",
    placeholder: "Channel, meaning or field",
    "aria-label": "Search the catalog",
  });
  /** @type {{row: Channel, text: string}[] | undefined} */
  let builtIn;
  const lists = live(signal, async () => {
    /** @type {Schema[]} */
    const schemas = await listAll("schemas");
    const own = indexed(schemas, (row) => [row.type, row.description, fieldsOf(row)]);
    const channels = (builtIn ??= indexed(
      /** @type {Channel[]} */ (await listAll("event-types")),
      (row) => [row.type, row.summary, jsonFields(row.schema)],
    ));
    const view = () => [
      card("Your channels", matches(own, search.value, schemaTable)),
      card("Built-in channels", matches(channels, search.value, channelTable)),
    ];
    search.oninput = () => render(lists, view());
    return view();
  });
  const summary = "The channels that have a schema, and who may read each.";
  return [pageHeader("Catalog", summary, h("search", {}, search)), lists];
}
