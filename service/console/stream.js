// Follows the event stream. EventSource cannot send a key, so this reads it with fetch.

import { ApiError, call, send } from "./api.js";
import { memberOf } from "./json-text.js";

/** @import { Gap, Status } from "./types.js" */
/**
 * @typedef {object} Listener
 * @property {(seq: number, json: string) => void} event
 * @property {(gap: Gap) => void} gap
 * @property {() => void} restart The events so far are no longer those of the log.
 * @property {(isConnected: boolean) => void} connection
 */

const retryMs = 1000;
/** The statuses that are retried: a timeout, a log that was just restored, and overload. */
const passingRefusals = [408, 409, 429];
// The service writes to a quiet stream every 15 seconds.
const longestSilenceMs = 45_000;

/**
 * Hands over the fields of each message, until the stream ends or falls silent.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {() => void} opened
 * @param {(fields: Record<string, string>) => void} take
 */
async function readMessages(path, signal, opened, take) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), longestSilenceMs);
  let timer = watch();
  try {
    const { body } = await send(path, { signal: AbortSignal.any([signal, silence.signal]) });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    opened();
    let rest = "";
    for (let part; (part = await reader?.read())?.value;) {
      clearTimeout(timer);
      timer = watch();
      const messages = (rest + part.value).split("\n\n");
      rest = messages.pop() ?? "";
      for (const message of messages) take(Object.fromEntries(message.split("\n").map(fieldIn)));
    }
  } finally {
    clearTimeout(timer);
  }
}

/** @param {string} line */
function fieldIn(line) {
  const colon = line.indexOf(":");
  return [line.slice(0, colon), line.slice(colon + 2)];
}

/**
 * Whether the stream can go on after this event. It cannot when the log has another event at that
 * Seq, or none yet, as after a restore from a backup.
 * @param {{seq: number, json: string}} last
 */
async function canResumeAfter({ seq, json }) {
  const page = await (await send(`events?since_seq=${seq}&limit=1`)).text();
  // If retention has dropped the event, the stream itself reports what was missed.
  return memberOf(page, "items") === `[${json}]` || memberOf(page, "gap") !== "";
}

/** @param {number} lookBack */
async function startOfNewest(lookBack) {
  /** @type {Status} */
  const { log } = await call("/v1/status");
  return Math.max(log.first_seq, log.last_seq + 1 - lookBack);
}

/**
 * Begins `lookBack` events before the end of the log. Reconnects, and resumes after the last event,
 * until the signal is aborted. Throws when the service refuses the request itself.
 * @param {{types: string[], lookBack: number, signal: AbortSignal}} request
 * @param {Listener} listener
 */
export async function follow({ types, lookBack, signal }, listener) {
  const query = new URLSearchParams(types.map((type) => ["type", type]));
  /** @type {{seq: number, json: string} | undefined} */
  let last;
  /** @param {Record<string, string>} fields */
  const take = ({ event, id, data }) => {
    if (event === "gap") listener.gap(JSON.parse(data));
    if (event || !id || !data) return;
    last = { seq: Number(id), json: data };
    listener.event(last.seq, last.json);
  };
  while (!signal.aborted) {
    try {
      if (last && !(await canResumeAfter(last))) {
        last = undefined;
        listener.restart();
      }
      query.set("since_seq", String(last ? last.seq + 1 : await startOfNewest(lookBack)));
      await readMessages(
        `/v1/events/stream?${query}`,
        signal,
        () => listener.connection(true),
        take,
      );
    } catch (error) {
      const status = error instanceof ApiError ? error.status : 0;
      if (status >= 400 && status < 500 && !passingRefusals.includes(status)) throw error;
    }
    listener.connection(false);
    await new Promise((resolve) => setTimeout(resolve, retryMs));
  }
}
