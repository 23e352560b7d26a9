// Reads and shows JSON as text, since JSON.parse rounds large integers and reorders keys.

import { h } from "./dom.js";

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s"{}[\],:]+/g;
/** Longer text is shown as it came. */
const mostIndentedLength = 50_000;

/** @param {string} token */
function depthChange(token) {
  return Number(token === "{" || token === "[") - Number(token === "}" || token === "]");
}

/**
 * The text of one member of an object, or "" when it has none of that name.
 * @param {string} object
 * @param {string} name
 * @param {number} mostLength The text is cut there, and the rest is not read.
 */
export function memberOf(object, name, mostLength = Infinity) {
  let depth = 0;
  let previous = "";
  let start = 0;
  for (const { 0: token, index } of object.matchAll(tokens)) {
    if (start && index - start > mostLength) return object.slice(start, start + mostLength);
    if (depth === 1 && start && (token === "," || token === "}")) return object.slice(start, index);
    if (depth === 1 && token === ":" && previous === `"${name}"`) start = index + 1;
    depth += depthChange(token);
    previous = token;
  }
  return "";
}

/**
 * The text of each element of an array.
 * @param {string} array
 */
export function elementsOf(array) {
  const elements = [];
  let depth = 0;
  let start = 0;
  for (const { 0: token, index } of array.matchAll(tokens)) {
    const endsOne = depth === 1 && (token === "," || token === "]");
    if (endsOne) elements.push(array.slice(start, index).trim());
    if (endsOne || depth === 0) start = index + 1;
    depth += depthChange(token);
  }
  return elements;
}

/**
 * The tokens, with the spaces that indent them.
 * @param {string} json
 */
function indented(json) {
  const parts = [];
  let depth = 0;
  for (const [token] of json.matchAll(tokens)) {
    const change = depthChange(token);
    depth += change;
    if (change < 0) parts.push(`\n${"  ".repeat(depth)}`);
    parts.push(token === ":" ? ": " : token);
    if (change > 0 || token === ",") parts.push(`\n${"  ".repeat(depth)}`);
  }
  return parts;
}

/**
 * @param {string} part
 * @param {number} index
 * @param {string[]} parts
 */
function coloured(part, index, parts) {
  if (!/^["\w-]/.test(part)) return part;
  const kind = part.startsWith('"') ? "string" : "literal";
  return h("span", { class: parts[index + 1] === ": " ? "key" : kind }, part);
}

/** @param {string} json */
export function jsonBlock(json) {
  const content = json.length > mostIndentedLength ? json : indented(json).map(coloured);
  return h("pre", { class: "json", tabindex: 0, role: "region", "aria-label": "JSON" }, content);
}
