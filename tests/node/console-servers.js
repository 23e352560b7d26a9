// Starts the servers of the console's deployment tests, on loopback.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import net from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { until } from "./console-rig.js";

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

function isListening(port) {
  const socket = net.connect(port, "127.0.0.1");
  return once(socket, "connect").then(
    () => socket.destroy(),
    () => false,
  );
}

/** One test's servers and files. Disposing of it removes them all. */
export class Servers extends AsyncDisposableStack {
  adminKey = randomBytes(24).toString("hex");
  #masterKey = randomBytes(32).toString("base64");
  #folder = mkdtempSync(join(tmpdir(), "busway-console-"));
  #programs;

  constructor(programs) {
    super();
    this.#programs = programs;
    this.defer(() => rmSync(this.#folder, { recursive: true }));
  }

  /** Returns the process once it has that port open. */
  async #start(program, args, port, variables = {}) {
    const env = { ...process.env, ...variables };
    const child = spawn(program, args, { env, stdio: ["ignore", "ignore", "pipe"] });
    let log = "";
    child.stderr.on("data", (text) => (log += text));
    await once(child, "spawn");
    const exited = once(child, "exit");
    this.defer(() => (child.kill("SIGKILL"), exited));
    await until(`${program} listened`, () => {
      assert.equal(child.exitCode, null, log);
      return isListening(port);
    });
    return child;
  }

  /** A single node, or with `nats` one of several. */
  async node(nats) {
    const [port] = await freePorts(1);
    const store = nats ? ["--nats", nats] : ["--single-node", "--data", join(this.#folder, "data")];
    const args = [
      "serve",
      "--listen",
      `127.0.0.1:${port}`,
      "--retry-ladder",
      "50ms,50ms",
      ...store,
    ];
    const { pid } = await this.#start(this.#programs.busway, args, port, {
      BUSWAY_ADMIN_KEY: this.adminKey,
      BUSWAY_MASTER_KEY: this.#masterKey,
      BUSWAY_ALLOW_ENDPOINT: "127.0.0.1/32",
    });
    const url = `http://127.0.0.1:${port}`;
    await until("the node was ready", async () => (await fetch(`${url}/readyz`)).ok);
    return { pid, port, url };
  }

  /** Three NATS servers. `report` returns what each says of JetStream. */
  async cluster() {
    const ports = await freePorts(9);
    const [clients, routes, monitors] = [0, 3, 6].map((start) => ports.slice(start, start + 3));
    const urls = (list) => list.map((port) => `nats://127.0.0.1:${port}`).join();
    const pids = [];
    for (const [index, port] of clients.entries()) {
      const args = [
        ["-js", "-sd", join(this.#folder, `nats-${index}`), "-n", `n${index}`],
        ["-a", "127.0.0.1", "-p", port, "-m", monitors[index]],
        ["--cluster_name", "test", "--cluster", urls([routes[index]]), "--routes", urls(routes)],
      ];
      pids.push((await this.#start(this.#programs.nats, args.flat(), port)).pid);
    }
    const read = async (port) =>
      (await fetch(`http://127.0.0.1:${port}/jsz?streams=true&config=true`)).json();
    const report = () => Promise.all(monitors.map(read));
    const hasFollowers = ({ meta_cluster }) =>
      meta_cluster?.replicas?.filter(({ current }) => current).length === 2;
    await until("the cluster formed", async () => (await report()).some(hasFollowers));
    const url = `nats://${clients.map((port) => `127.0.0.1:${port}`).join()}`;
    return { pids, url, report };
  }

  /** Terminates TLS, and sends requests to the nodes in turn. Its proxy settings are the defaults. */
  async nginx(nodes) {
    const [port] = await freePorts(1);
    const [certificate, key, config] = ["nginx.pem", "nginx.key", "nginx.conf"].map((name) =>
      join(this.#folder, name),
    );
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=nginx";
    const names = ["-addext", "subjectAltName=IP:127.0.0.1"];
    execFileSync(
      "openssl",
      [...request.split(" "), ...names, "-out", certificate, "-keyout", key],
      { stdio: "pipe" },
    );
    const buffers = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    writeFileSync(
      config,
      `daemon off;
      master_process off;
      pid nginx.pid;
      events {}
      http {
        access_log off;
        ${buffers.map((name) => `${name}_temp_path ${name};`).join(" ")}
        upstream busway { ${nodes.map((node) => `server 127.0.0.1:${node.port};`).join(" ")} }
        server {
          listen 127.0.0.1:${port} ssl;
          ssl_certificate ${certificate};
          ssl_certificate_key ${key};
          location / { proxy_pass http://busway; }
        }
      }`,
    );
    await this.#start(
      this.#programs.nginx,
      ["-p", this.#folder, "-c", config, "-e", "stderr"],
      port,
    );
    return {
      url: `https://127.0.0.1:${port}`,
      trust: ["--ca", certificate, "--certificate", certificate],
    };
  }
}
