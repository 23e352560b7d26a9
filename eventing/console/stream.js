// Follows the event stream. EventSource cannot send a key, so this reads it with fetch.

import { ApiError, send } from "./api.js";

/** @import { Gap } from "./types.js" */
/**
 * @typedef {object} Listener
 * @property {(seq: number, json: string) => void} event
 * @property {(gap: Gap) => void} gap
 * @property {(isConnected: boolean) => void} connection
 */

const retryMs = 1000;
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
 * Reconnects, and resumes after the last event, until the signal is aborted. Throws when the
 * service refuses the request itself.
 * @param {{types: string[], from: number, signal: AbortSignal}} request
 * @param {Listener} listener
 */
export async function follow({ types, from, signal }, listener) {
  const query = new URLSearchParams(types.map((type) => ["type", type]));
  let next = from;
  /** @param {Record<string, string>} fields */
  const take = ({ event, id, data }) => {
    if (event === "gap") listener.gap(JSON.parse(data));
    if (!id) return;
    if (data) listener.event(Number(id), data);
    next = Number(id) + 1;
  };
  while (!signal.aborted) {
    query.set("since_seq", String(next));
    try {
      await readMessages(
        `/v1/events/stream?${query}`,
        signal,
        () => listener.connection(true),
        take,
      );
    } catch (error) {
      const status = error instanceof ApiError ? error.status : 0;
      if (status >= 400 && status < 500 && status !== 408 && status !== 429) throw error;
    }
    listener.connection(false);
    await new Promise((resolve) => setTimeout(resolve, retryMs));
  }
}
