import assert from "node:assert/strict";
import { connect } from "amqplib";
import { shop } from "./shop.js";
import { amqpUrl, api, eventually, pageTest, press, shows, visit } from "./stage.js";

await api("POST", "definitions", shop);

pageTest("a queue's page says why it grows, and follows its depth, rates and consumers", async (page) => {
  const client = await connect(amqpUrl, { clientProperties: { connection_name: "billing-7" } });
  try {
    const channel = await client.createConfirmChannel();
    await visit(page, "queue?name=billing");
    await shows(page, ".tiles dd", ["0", "0", "0", "–"]);
    await shows(page, "[aria-label=Replicas] td", ["shop-0", "leader", "reachable", "0"]);
    for (let sent = 0; sent < 30; sent++) channel.publish("orders", "order.created.eu", Buffer.from("{}"));
    await page.getByText("the queue has no consumer").waitFor();
    await page.getByText(/^Published [1-9]/).waitFor();
    await channel.prefetch(4);
    await channel.consume("billing", () => {}, { consumerTag: "worker" });
    await page.getByText("as many messages as its prefetch allows").waitFor();
    await shows(page, "[aria-label='Queued messages'] .legend li", ["Ready 26", "Unacked 4"]);
    await shows(page, "[aria-label=Consumers] td:not(:first-child)", [
      "billing-7",
      "worker",
      "up",
      "manual",
      "4",
      "4",
    ]);
    const line = await page.locator(".series-0 path").first().getAttribute("d");
    assert.match(line ?? "", /^M\S+ 100\.0h0.*L1000\.0 13\.3$/, "from 0 to 26 on a scale of 30");

    await page.locator("[aria-label=Consumers] a").click();
    await shows(page, "[aria-label=Channels] td", ["1", "confirms", "1", "4", "4", "0"]);
    await page.keyboard.type("gc");
    await shows(page, "td:nth-child(2)", ["billing-7"]);
    channel.sendToQueue("audit", Buffer.from("{}"));
    await page.keyboard.type("go");
    await shows(page, "[aria-label='Deepest queues'] td a", ["audit", "billing"]);
    await page.keyboard.type("gn");
    await shows(page, "td:nth-child(-n+2)", ["shop-0", "running"]);
  } finally {
    await client.close();
  }
});

pageTest("publish, look and purge work by keyboard, and a purge asks first", async (page) => {
  await visit(page, "exchange?name=orders");
  await press(page, "Publish");
  for (const text of ["order.returned.eu", "parcel 7", "text/plain"]) {
    await page.keyboard.insertText(text);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.type("region\n");
  await page.getByText("Write the headers as a JSON object").waitFor();
  await page.getByLabel("Headers").fill('{"id": 9007199254740993}');
  await page.keyboard.press("Enter");
  await page.getByText("Published.").waitFor();
  await page.keyboard.press("Escape");

  await page.keyboard.type("gq");
  await page.getByLabel("Search queues").waitFor();
  await page.keyboard.type("/REFU");
  await shows(page, "td a", ["refunds"]);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await press(page, "Messages");
  await shows(page, "pre", ["parcel 7"]);
  await page.getByText('{"id":9007199254740993}').waitFor();
  await press(page, "Back to the queue");

  await press(page, "Purge");
  await page.keyboard.press("Enter");
  await page.locator("dialog").waitFor({ state: "detached" });
  await eventually(async () => assert.equal((await api("GET", "queues/%2F/refunds")).messages_ready, 1));
  await page.keyboard.press("Enter");
  await press(page, "Purge");
  await shows(page, ".tiles div:first-child dd", ["0"]);
});

pageTest("a typed key lights the way that a published message then takes", async (page) => {
  await api("DELETE", "queues/%2F/vat-eu/contents");
  await visit(page, "map");
  await shows(page, ".edge.dead text", ["dead letters", "dead letters"]);
  await page.getByLabel("Exchange").fill("orders");
  await page.getByLabel("Routing key").fill("order.created.eu");
  await page.getByLabel("Headers").fill('{"region": "eu"}');
  await shows(page, ".node.lit .title", ["orders", "regions", "audit", "billing", "vat-eu"]);
  await shows(page, ".edge.lit text", ["order.created.*", "order.#", "order.created.#", "region=eu"]);
  const properties = { headers: { region: "eu" } };
  const message = { routing_key: "order.created.eu", properties, payload: "", payload_encoding: "string" };
  await api("POST", "exchanges/%2F/orders/publish", message);
  await page.reload();
  await eventually(async () => assert.equal((await api("GET", "queues/%2F/vat-eu")).messages, 1));

  await page.getByLabel("Routing key").fill("invoice");
  await shows(page, ".node.lit .title", ["orders", "unrouted", "strays"]);
  await shows(page, ".edge.lit.alternate text", ["unrouted"]);
  await page.getByLabel("Exchange").fill("");
  await shows(page, ".verdict", ["Reaches no queue from (default)."]);
  await page.getByLabel("Routing key").fill("parked");
  await shows(page, ".node.lit .title", ["(default)", "parked"]);
  await page.getByLabel("Exchange").fill("absent");
  await page.getByText(/no exchange 'absent'/).waitFor();
});

pageTest("dead letters are deleted or redriven, one or all", async (page) => {
  const request = { count: 3, ackmode: "reject_requeue_false", encoding: "auto" };
  for (const payload of ["a", "b", "c"]) {
    await api("POST", "exchanges/%2F/orders/publish", {
      routing_key: "order.paid.eu",
      properties: {},
      payload,
      payload_encoding: "string",
    });
  }
  await api("POST", "queues/%2F/shipping/get", request);
  await eventually(async () => assert.equal((await api("GET", "queues/%2F/parked")).messages, 3));
  await visit(page, "messages?name=parked");
  await shows(page, "pre", ["a", "b", "c"]);
  await press(page, "Delete");
  await press(page, "Delete");
  await shows(page, "pre", ["a", "b"]);
  await press(page, "Redrive");
  await press(page, "Redrive");
  await shows(page, "pre", ["a"]);
  await press(page, "Redrive all");
  await press(page, "Redrive");
  await shows(page, "pre", []);
  await eventually(async () => assert.equal((await api("GET", "queues/%2F/shipping")).messages, 2));
  await page.evaluate(() => location.assign("#/messages?name=shipping"));
  await shows(page, "pre", ["b", "a"]);
});

pageTest("an object that a resource manages says so", async (page) => {
  await api("PUT", "leveret/queues", {
    vhost: "/",
    name: "mail",
    owner: "shop/mail",
    type: "quorum",
    durable: true,
  });
  await visit(page, "queues");
  await shows(page, "td:has(.managed) a", ["mail"]);
  await page.keyboard.type("gm");
  await shows(page, ".node:has(.tag) .title", ["mail"]);
  await page.locator(".node:has(.tag)").press("Enter");
  await page.getByText("Managed by the Queue resource shop/mail.").waitFor();
});

pageTest("the overview does not pass off a queue that is out of reach as empty", async (page) => {
  const items = [{ vhost: "/", name: "lost", type: "quorum", state: "down" }];
  await page.route(/api\/queues\?/, (route) => route.fulfill({ json: { items } }));
  await visit(page, "overview");
  await page.getByText("The totals leave them out.").waitFor();
  await shows(page, "[aria-label='Out of reach'] td:nth-child(-n+4)", ["lost", "/", "quorum", "–"]);
});

pageTest("the theme follows the system until one is chosen", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  await visit(page, "overview");
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await press(page, "Theme: auto");
  await page.reload();
  assert.equal(await background(), light);
});

pageTest("a page says when it is out of date, and recovers with its focus in place", async (page) => {
  await visit(page, "queues");
  await page.getByRole("link", { name: "parked" }).focus();
  await page.context().setOffline(true);
  await shows(page, "[role=alert]", ["The broker does not answer."]);
  await page.context().setOffline(false);
  await shows(page, "[role=alert]", [""]);
  await shows(page, "a:focus", ["parked"]);
});
