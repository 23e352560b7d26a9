// Usage: console-bus.js bus SERVICE_URL ADMIN_KEY MEMBER_PROGRAM NATS_URL. The console repairs a
// consumer group whose handler fails.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { until } from "./console-rig.js";
import {
  adminKey,
  api,
  confirm,
  dialog,
  go,
  link,
  main,
  moreArguments,
  press,
  region,
  rows,
  run,
  see,
  seeBadge,
  seeToast,
  signIn,
} from "./console-steps.js";

const [memberProgram, nats] = moreArguments;
const hostileKey = "bad <i>2</i> & ?";
const parked = region("Parked keys").locator("tbody tr");
const letters = region("Dead letters").locator("tbody tr");

/** It prints a line as it starts and ends each attempt. */
async function startMember(...options) {
  const child = spawn(memberProgram, [
    nats,
    "ledger",
    "0",
    "30000",
    "keyed",
    "journal",
    ...options,
  ]);
  const exited = once(child, "exit");
  const lines = [];
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  process.on("exit", () => child.kill("SIGKILL"));
  await until("the member subscribed", () => errors.includes("subscribed"));
  return {
    printed: (start) =>
      until(`it printed "${start}"`, () => lines.some((line) => line.startsWith(start))),
    [Symbol.asyncDispose]: () => (child.kill(), exited),
  };
}

function publishKeyed(Subject, ids) {
  const lines = ids.map(
    (ID) =>
      `${JSON.stringify({ ID, Type: "account.debited", Subject }).slice(0, -1)},"Payload":{"cents":9007199254740993}}`,
  );
  return api("POST", "/v1/events", lines.join("\n"));
}

async function releaseParkedKeys() {
  await using member = await startMember("failing");
  await publishKeyed("bad-1", ["a1"]);
  await publishKeyed(hostileKey, ["b1", "b2", "b3", "b4"]);
  await go("Bus");
  await seeBadge("Retrying", rows.filter({ hasText: "ledger" }));
  await link("ledger", region("Consumer groups")).click();
  await see(/^Members1$/);
  await see(/^Parked events5$/);
  await see(/^4$/, parked.filter({ hasText: hostileKey }));
  await see("the account is locked", parked.filter({ hasText: "bad-1" }));

  await press("Retry now", parked.filter({ hasText: "bad-1" }));
  await seeToast("1 event will be tried again.");
  await member.printed("start a1 2 ");
  await press("Give up", parked.filter({ hasText: hostileKey }));
  await see("Give up on 4 parked events?");
  await confirm("Give up");
  await letters.nth(3).waitFor();
  await parked.filter({ hasText: hostileKey }).waitFor({ state: "detached" });
}

async function redriveDeadLetters() {
  await using member = await startMember();
  await see(/^Members1$/);
  await press("account.debited", letters.first());
  await see('"cents": 9007199254740993', dialog);
  await confirm("Close");
  await press("Discard", letters.filter({ hasText: "b1" }));
  await confirm("Discard");
  await seeToast("Discarded 1 dead letter.");
  await letters.nth(3).waitFor({ state: "detached" });
  await press("Redrive", letters.filter({ hasText: "b2" }));
  await member.printed("done b2 ");
  await letters.nth(2).waitFor({ state: "detached" });

  await press("Discard all");
  await see("Discard 2 dead letters?");
  await confirm("Cancel");
  await press("Redrive all");
  await see("Redrive 2 dead letters?");
  await confirm("Redrive");
  await member.printed("done b4 ");
  await see("No dead letters");
}

async function bus() {
  await signIn(adminKey);
  await releaseParkedKeys();
  await seeBadge("Stopped");
  assert.equal(await main.locator("i").count(), 0);
  await redriveDeadLetters();
}

await run({ bus });
