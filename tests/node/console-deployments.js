// Usage: console-deployments.js BIN_FOLDER NATS_SERVER NGINX. Runs the console's stories in
// Firefox, behind nginx, and on a replicated cluster. Each gets servers of its own.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Servers } from "./console-servers.js";

const [bin, nats, nginx] = process.argv.slice(2);
const programs = { busway: join(bin, "busway"), nats, nginx };
const member = join(bin, "busway_test_member");
const scripts = {
  recover: "console.js",
  watch: "console.js",
  access: "console.js",
  change: "console-changes.js",
  history: "console-history.js",
  trouble: "console-trouble.js",
  keyboard: "console-keyboard.js",
  bus: "console-bus.js",
  outage: "console-outage.js",
};
const onAnyStore = ["recover", "watch", "access", "change", "history", "trouble", "keyboard"];

async function play(story, ...args) {
  const script = join(import.meta.dirname, scripts[story]);
  const options = { stdio: ["ignore", "pipe", "inherit"], timeout: 300_000 };
  const { stdout } = spawn(process.execPath, [script, story, ...args], options);
  assert.equal(await text(stdout), "passed\n");
}

async function startCluster(servers) {
  const cluster = await servers.cluster();
  const nodes = [await servers.node(cluster.url), await servers.node(cluster.url)];
  const streams = (await cluster.report()).flatMap(
    (server) => server.account_details?.flatMap((account) => account.stream_detail ?? []) ?? [],
  );
  assert.deepEqual(new Set(streams.map(({ config }) => config.num_replicas)), new Set([3]));
  return { cluster, nodes };
}

for (const story of onAnyStore) {
  test(`in Firefox: ${story}`, async () => {
    await using servers = new Servers(programs);
    await play(story, (await servers.node()).url, servers.adminKey, "--firefox");
  });

  test(`behind nginx: ${story}`, async () => {
    await using servers = new Servers(programs);
    const proxy = await servers.nginx([await servers.node()]);
    await play(story, proxy.url, servers.adminKey, ...proxy.trust);
  });
}

test("in Firefox: bus", async () => {
  await using servers = new Servers(programs);
  const { cluster, nodes } = await startCluster(servers);
  await play("bus", nodes[0].url, servers.adminKey, member, cluster.url, "--firefox");
});

for (const story of [...onAnyStore, "bus", "outage"]) {
  test(`on a cluster: ${story}`, async () => {
    await using servers = new Servers(programs);
    const { cluster, nodes } = await startCluster(servers);
    const proxy = await servers.nginx(nodes);
    const more = { bus: [member, cluster.url], outage: [nodes[0].pid, ...cluster.pids] }[story];
    await play(story, proxy.url, servers.adminKey, ...(more ?? []), ...proxy.trust);
  });
}
