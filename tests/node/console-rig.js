// The fixtures of the console's tests: a browser, a webhook receiver, and a TCP proxy to the
// service.
import { execFileSync } from "node:child_process";
import { X509Certificate, createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import net from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { chromium, firefox } from "playwright-core";

const patienceMs = 60_000;

export async function until(what, holds) {
  for (const deadline = Date.now() + patienceMs; !(await holds()); await pause(25)) {
    if (Date.now() > deadline) throw new Error(`it never happened that ${what}`);
  }
}

async function listen(server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** Answers with its `status` and `reply`, and keeps what it accepted. */
export async function startReceiver() {
  const receiver = { status: 200, reply: "", accepted: [] };
  const server = http.createServer(async (request, response) => {
    const body = await text(request);
    if (receiver.status === 200) receiver.accepted.push({ headers: request.headers, body });
    response.writeHead(receiver.status, { Connection: "close" }).end(receiver.reply);
  });
  return Object.assign(receiver, { url: await listen(server) });
}

/**
 * A TCP proxy to the service. cut() disconnects it, and mend() reconnects it, to another service if
 * one is given.
 */
export async function startCable(service) {
  const sockets = new Set();
  let isCut = false;
  let target = service;
  const server = net.createServer((near) => {
    if (isCut) return near.destroy();
    const far = net.connect(new URL(target).port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from
        .setNoDelay()
        .on("error", () => to.destroy())
        .on("close", () => to.end())
        .pipe(to);
    }
  });
  return {
    url: (await listen(server)).replace("http:", new URL(service).protocol),
    cut() {
      isCut = true;
      for (const socket of sockets) socket.destroy();
    },
    mend(to = service) {
      target = to;
      isCut = false;
    },
  };
}

/** The API, with the admin key. A body that is a string goes as it is. */
export function apiOf(service, key) {
  return async (method, path, body, tenant = "default") => {
    const response = await fetch(new URL(path, `${service}/v1/m/eventing/`), {
      method,
      headers: { Authorization: `Bearer ${key}`, "X-Olivares-Tenant": tenant },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const answer = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${answer}`);
    return answer && JSON.parse(answer);
  };
}

function pathOf(program) {
  return execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();
}

/** Chromium accepts the certificate in that file, and no other that it does not already trust. */
function launchChromium(certificate) {
  const args = ["--disable-gpu", "--disable-quic"];
  if (certificate) {
    const { publicKey } = new X509Certificate(readFileSync(certificate));
    const hash = createHash("sha256").update(publicKey.export({ type: "spki", format: "der" }));
    args.push(`--ignore-certificate-errors-spki-list=${hash.digest("base64")}`);
  }
  return chromium.launch({ executablePath: pathOf("chromium"), args });
}

/** This channel drives an unmodified Firefox, by WebDriver BiDi. */
async function launchFirefox() {
  const browser = await firefox.launch({
    channel: "moz-firefox",
    executablePath: pathOf("firefox-esr"),
  });
  // Playwright sets the color scheme of each new context, by a command that Firefox ESR 153 lacks.
  // No public option turns that off.
  const session = browser._connection.toImpl(browser)._browserSession;
  const send = session.send.bind(session);
  session.send = async (command, parameters) =>
    command === "emulation.setMediaFeaturesOverride" ? {} : send(command, parameters);
  return browser;
}

/** `problems` collects errors, policy violations, and requests to any other origin. */
export async function startBrowser(origin, options) {
  const browser = await (options.firefox ? launchFirefox() : launchChromium(options.certificate));
  // The zone is 5.5 hours ahead of UTC all year, so a time that is not converted shows.
  const context = await browser.newContext({
    baseURL: origin,
    timezoneId: "Asia/Kolkata",
  });
  context.setDefaultTimeout(patienceMs);
  const problems = [];
  context.on("weberror", (error) => problems.push(error.error().stack));
  context.on("console", (message) => {
    if (["error", "warning"].includes(message.type())) {
      problems.push(`${message.text()} at ${message.location().url}`);
    }
  });
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== origin) problems.push(`a request to ${request.url()}`);
  });
  return { browser, page: await context.newPage(), problems };
}
