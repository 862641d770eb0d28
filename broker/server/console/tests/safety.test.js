import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "amqplib";
import { binding, queue } from "./shop.js";
import { amqpUrl, api, origin, pageTest, press, shows, visit } from "./stage.js";

const HOSTILE = `<img src=x onerror=alert(1)>"'&amp;/../%2F?a=#b+ é`;

pageTest("names, keys, headers and bodies are shown as text", async (page) => {
  const client = await connect(amqpUrl, {
    clientProperties: { connection_name: HOSTILE, [HOSTILE]: HOSTILE },
  });
  /** @param {string} selector */
  async function showsAsText(selector) {
    await page.locator(selector, { hasText: HOSTILE }).first().waitFor({ state: "attached" });
    assert.equal(await page.locator("main img").count(), 0);
  }
  try {
    const channel = await client.createConfirmChannel();
    await channel.assertExchange(HOSTILE, "direct");
    await channel.assertQueue(HOSTILE, { deadLetterExchange: HOSTILE, deadLetterRoutingKey: HOSTILE });
    await channel.bindQueue(HOSTILE, HOSTILE, HOSTILE);
    await channel.prefetch(1);
    await channel.consume(HOSTILE, () => {}, { consumerTag: HOSTILE });
    for (const _ of [1, 2])
      channel.publish(HOSTILE, HOSTILE, Buffer.from(HOSTILE), { headers: { a: HOSTILE } });
    await channel.waitForConfirms();

    await visit(page, "queues");
    await page.getByLabel("Search queues").fill(HOSTILE);
    await page.getByRole("link", { name: HOSTILE }).click();
    await showsAsText("[aria-label=Consumers] td");
    await press(page, "Messages");
    await showsAsText("pre");
    await press(page, "Back to the queue");
    await page.getByRole("link", { name: HOSTILE }).click();
    await showsAsText("[aria-label='Routes to'] code");
    await page.getByText("Show on map").click();
    await page.getByLabel("Routing key").fill(HOSTILE);
    await showsAsText(".node.queue.lit title");
    await page.getByRole("link", { name: "Connections" }).click();
    await showsAsText("td");
    await page.locator("td a").click();
    await showsAsText("dt");
  } finally {
    await client.close();
  }
});

pageTest("a queue named like a path is never mistaken for another object", async (page) => {
  await visit(page, "queue?name=..");
  await shows(page, "[role=alert]", ['The name ".." cannot be part of a URL.']);
});

pageTest("a user sees only its own vhosts, and is logged out once its password changes", async (page) => {
  const definitions = {
    vhosts: [{ name: "team" }],
    users: [{ name: "zoë", password: "pä:ss", tags: "management" }],
    permissions: [{ user: "zoë", vhost: "team", configure: "", write: "", read: "" }],
    queues: [queue("private"), { ...queue("ours"), vhost: "team" }],
  };
  await api("POST", "definitions", definitions);
  await visit(page, "overview", "zoë", "wrong");
  assert.equal(await page.locator("nav").count(), 0);
  await page.getByLabel("Password").fill("pä:ss");
  await press(page, "Log in");
  await page.getByText("Every queue is empty.").waitFor();
  await page.keyboard.type("gm");
  await shows(page, ".node .title", ["ours"]);
  await page.locator(".node").click();
  await press(page, "Purge");
  await press(page, "Purge");
  await page.locator("dialog .notice.bad", { hasText: "zoë" }).waitFor();
  await api("PUT", "users/zoë", { password: "other", tags: "management" });
  await page.getByRole("button", { name: "Log in" }).waitFor();
});

pageTest("another site can neither act through a logged-in browser nor frame the console", async (page) => {
  await api("POST", "definitions", {
    queues: [queue("target")],
    bindings: [binding("amq.fanout", "", "target")],
  });
  await visit(page, "overview");
  const tab = await page.context().newPage();
  // The worst case: the browser itself remembers the password, and sends it unasked.
  await tab.goto(`${origin.replace("//", "//guest:guest@")}/api/whoami`);
  assert.equal((await tab.goto(`${origin}/api/whoami`))?.status(), 200);

  const url = `${origin}/api/exchanges/%2F/amq.fanout/publish`;
  const start = '{"routing_key":"","properties":{},"payload_encoding":"string","payload":"';
  const markup = `<iframe src="${origin}"></iframe><form method=post enctype=text/plain action="${url}">
    <input name='${start}' value='"}'><button>Win</button></form>`;
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(markup));
  await once(site.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (site.address());
  for (const host of ["localhost", "127.0.0.1"]) {
    await tab.goto(`http://${host}:${port}`);
    assert.equal(await tab.frameLocator("iframe").getByLabel("Password").count(), 0);
    const isRead = (/** @type {string} */ url) =>
      fetch(url, { credentials: "include" }).then(
        () => true,
        () => false,
      );
    assert.equal(await tab.evaluate(isRead, `${origin}/api/definitions`), false);
    const [response] = await Promise.all([tab.waitForResponse(url), tab.getByText("Win").click()]);
    assert.equal(response.status(), 403);
  }
  site.close();
  const request = { count: 1, ackmode: "ack_requeue_true", encoding: "auto" };
  assert.deepEqual(await api("POST", "queues/%2F/target/get", request), []);
});
