import assert from "node:assert/strict";
import { binding, queue } from "./shop.js";
import { api, pageTest, press, shows, visit } from "./stage.js";

const names = Array.from({ length: 10_000 }, (_, index) => `tenant-${String(index).padStart(4, "0")}`);
await api("POST", "definitions", {
  queues: names.map((name) => queue(name)),
  bindings: names.map((name) => binding("amq.topic", `${name}.#`, name)),
});

pageTest("a list of 10,000 queues is paged, sorted and searched", async (page) => {
  const message = { routing_key: "tenant-7777", properties: {}, payload: "", payload_encoding: "string" };
  await api("POST", "exchanges/%2F/amq.topic/publish", message);
  await visit(page, "queues");
  await shows(page, "td a", names.slice(0, 50));
  await press(page, "Next");
  await shows(page, ".pager span", ["51–100 of 10,000"]);
  await press(page, "Ready");
  await shows(page, "tr:first-child td a", ["tenant-7777"]);
  await page.getByLabel("Search queues").fill("t-9999");
  await shows(page, "td a", ["tenant-9999"]);
  await page.evaluate(() => location.assign("#/queues?page=999"));
  await shows(page, ".pager span", ["1–50 of 10,000"]);
});

pageTest("a map of 10,000 queues says what it leaves out, and never leaves out the lit way", async (page) => {
  await visit(page, "map?exchange=amq.topic&key=tenant-9998.paid");
  await shows(page, ".node.lit .title", ["amq.topic", "tenant-9998"]);
  await page.getByText("9,851 more objects not shown").waitFor();
  assert.equal(await page.locator(".node").count(), 150);
  await page.getByLabel("Search the map").fill("5000");
  await shows(page, ".node .title", ["amq.topic", "tenant-5000", "tenant-9998"]);
});
