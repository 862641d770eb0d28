// A real broker and a real browser, shared by the tests of one file.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

/** @import { Page } from "playwright-core" */

const PATIENCE_MS = 30_000;

const folder = mkdtempSync(join(tmpdir(), "leveret-console-"));
const program =
  process.env.LEVERET_BROKER ??
  fileURLToPath(new URL("../../../../target/debug/leveret-broker", import.meta.url));
const listeners = ["amqp", "http", "metrics"].map((protocol) => `--${protocol}-listen=127.0.0.1:0`);
const broker = spawn(program, [`--data-dir=${folder}`, "--node-name=shop-0", ...listeners], {
  env: { NO_COLOR: "1" },
});
process.on("exit", () => broker.kill("SIGKILL"));
let log = "";
broker.stderr.on("data", (chunk) => {
  log += chunk;
});

/** @param {string} protocol */
function announced(protocol) {
  return eventually(async () => {
    const [, address] = log.match(`listening protocol=${protocol} address=(\\S+)\\s`) ?? [];
    assert(address, `no ${protocol} port in the log:\n${log}`);
    return address;
  });
}

export const origin = `http://${await announced("http")}`;
export const amqpUrl = `amqp://${await announced("amqp")}`;
await eventually(async () => assert((await fetch(`http://${await announced("metrics")}/health/ready`)).ok));

const browser = await chromium.launch({ executablePath: findChromium() });
after(async () => {
  await browser.close();
  assert.equal(broker.exitCode, null, log);
  broker.kill("SIGKILL");
  await once(broker, "exit");
  rmSync(folder, { recursive: true });
});

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const places = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((path) => names.map((name) => join(path, name)));
  const found = process.env.CHROMIUM ?? places.find(existsSync);
  assert(found, "Install Chromium, or set CHROMIUM to its path.");
  return found;
}

/**
 * Repeats a check until it holds.
 * @template Result
 * @param {() => Promise<Result>} check
 */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await setTimeout(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/**
 * Asks the API as guest.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 */
export async function api(method, path, body) {
  const headers = { authorization: `Basic ${btoa("guest:guest")}`, "content-type": "application/json" };
  const response = await fetch(`${origin}/api/${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert(response.ok, `${method} ${path}: ${text}`);
  return text && JSON.parse(text);
}

/**
 * A test with a fresh browser profile. It fails on an uncaught error, a breach of the
 * Content-Security-Policy, a native dialog, or a request that leaves the broker.
 * @param {string} name
 * @param {(page: Page) => Promise<void>} body
 */
export function pageTest(name, body) {
  test(name, async () => {
    const context = await browser.newContext({ viewport: { width: 1360, height: 860 } });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", ({ message }) => faults.push(message));
    page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
    page.on("request", (request) => request.url().startsWith(origin) || faults.push(request.url()));
    page.on("console", (line) => /Security.Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    await body(page).finally(() => context.close());
    assert.deepEqual(faults, []);
  });
}

/**
 * Logs in, by keyboard alone, on the way to a view.
 * @param {Page} page
 * @param {string} view
 */
export async function visit(page, view, user = "guest", password = "guest") {
  await page.goto(`${origin}/#/${view}`);
  await page.locator("input:focus").waitFor();
  await page.keyboard.insertText(user);
  await page.keyboard.press("Tab");
  await page.keyboard.insertText(password);
  await page.keyboard.press("Enter");
  await page.locator("nav, .notice.bad").first().waitFor();
}

/**
 * Waits until the elements that match hold exactly these texts.
 * @param {Page} page
 * @param {string} selector
 * @param {string[]} texts
 */
export function shows(page, selector, texts) {
  return eventually(async () => assert.deepEqual(await page.locator(selector).allTextContents(), texts));
}

/**
 * @param {Page} page
 * @param {string} name
 */
export function press(page, name) {
  return page.locator("button, .button").getByText(name, { exact: true }).last().press("Enter");
}
