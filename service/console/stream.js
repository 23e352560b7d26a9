// Follows the event stream. EventSource cannot send a key, so this reads it with fetch.

import { ApiError, isTemporary, send, waitToRetry } from "./api.js";
import { elementsOf, memberOf } from "./json-text.js";

/** @import { Gap, LoggedEvent } from "./types.js" */
/**
 * @typedef {object} Listener
 * @property {(event: LoggedEvent) => void} event
 * @property {(gap: Gap) => void} gap
 * @property {(isConnected: boolean) => void} connection
 */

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
    const { body } = await send(path, {
      signal: AbortSignal.any([signal, silence.signal]),
      isStream: true,
    });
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
 * @param {LoggedEvent} last
 */
async function canResumeAfter({ seq, json }) {
  const page = await (await send(`events?since_seq=${seq}&limit=1`)).text();
  // If retention has dropped the event, the stream itself reports what was missed.
  return elementsOf(memberOf(page, "items"))[0] === json || memberOf(page, "gap") !== "";
}

/**
 * Begins at the Seq `from`, and after a lost connection resumes where it stopped. Returns if the log
 * is no longer the one that had `newest` and the events since. Throws when the service refuses the
 * request itself, or the signal is aborted.
 * @param {{types: string[][], from: number, newest?: LoggedEvent, signal: AbortSignal}} request
 * @param {Listener} listener
 */
export async function follow({ types, from, newest, signal }, listener) {
  /** @param {Record<string, string>} fields */
  const take = ({ event, id, data }) => {
    if (event === "gap") listener.gap(JSON.parse(data));
    if (event || !id || !data) return;
    newest = { seq: Number(id), json: data };
    from = newest.seq + 1;
    listener.event(newest);
  };
  for (let isFirst = true; ; isFirst = false) {
    signal.throwIfAborted();
    try {
      if (!isFirst && newest && !(await canResumeAfter(newest))) return;
      const query = new URLSearchParams([...types, ["since_seq", String(from)]]);
      await readMessages(
        `/v1/events/stream?${query}`,
        signal,
        () => listener.connection(true),
        take,
      );
    } catch (error) {
      // The log ends before that Seq.
      if (error instanceof ApiError && error.status === 409) return;
      if (!isTemporary(error)) throw error;
    }
    listener.connection(false);
    await waitToRetry();
  }
}
