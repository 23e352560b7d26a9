// Calls to the service's public API.

import { session } from "./session.js";

/** @import { List } from "./types.js" */
/**
 * @typedef {{method?: string, body?: object, signal?: AbortSignal, key?: string,
 *   isStream?: boolean}} Options
 */

const timeoutMs = 30_000;
const retryMs = 1000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 when no answer came.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Whether the same request may succeed later, as after an outage, a timeout or overload.
 * @param {unknown} error
 */
export function isTemporary(error) {
  const status = error instanceof ApiError ? error.status : 0;
  return status < 400 || status >= 500 || status === 408 || status === 429;
}

export function waitToRetry() {
  return new Promise((resolve) => setTimeout(resolve, retryMs));
}

/**
 * fetch takes a header's value as one byte per character, so the text is encoded as UTF-8 first.
 * @param {string} text
 */
function headerValue(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}

/**
 * Throws an ApiError unless the service answers with success. A change of the key or the tenant
 * aborts the request, so no late answer is shown under the next one.
 * @param {string} path Under /v1/m/eventing, unless it begins with a slash.
 * @param {Options} options
 */
export async function send(
  path,
  { method = "GET", body, signal, key = session.key, isStream } = {},
) {
  const limits = [session.signal, signal, !isStream && AbortSignal.timeout(timeoutMs)];
  const headers = new Headers({ Authorization: `Bearer ${headerValue(key)}` });
  if (session.tenant) headers.set("X-Olivares-Tenant", headerValue(session.tenant));
  if (body) headers.set("Content-Type", "application/json");
  const response = await fetch(path.startsWith("/") ? path : `/v1/m/eventing/${path}`, {
    method,
    headers,
    body: JSON.stringify(body),
    signal: AbortSignal.any(limits.filter((limit) => limit instanceof AbortSignal)),
    cache: "no-store",
  }).catch(() => {
    throw new ApiError(0, "The service cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && key === session.key) {
    session.end("The service no longer accepts your key.");
  }
  // A proxy's answer may not be JSON.
  const answer = await response.json().catch(() => null);
  const message = answer?.error?.message ?? `The service answered ${response.status}.`;
  throw new ApiError(response.status, message);
}

/**
 * Use this only for answers without payloads, because JSON.parse would change a payload's numbers.
 * @template Answer
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Answer>}
 */
export async function call(path, options) {
  return (await send(path, options)).json();
}

/**
 * @template Answer
 * @param {string} path
 * @param {object} body
 * @returns {Promise<Answer>}
 */
export function post(path, body = {}) {
  return call(path, { method: "POST", body });
}

/**
 * Every page of a list.
 * @template Item
 * @param {string} path
 * @returns {Promise<Item[]>}
 */
export async function listAll(path) {
  const items = [];
  let cursor = "";
  do {
    /** @type {List<Item>} */
    const page = await call(`${path}?${new URLSearchParams({ limit: "1000", cursor })}`);
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor);
  return items;
}
