import assert from "node:assert/strict";
import { test } from "node:test";
import { binding, exchange, queue } from "./shop.js";
import { api } from "./stage.js";

const queues = ["a", "b", "c", "d", "e"];
const toExchange = { destination_type: "exchange" };
await api("POST", "definitions", {
  exchanges: [
    exchange("in", "topic", { "alternate-exchange": "back" }),
    exchange("back", "direct", { "alternate-exchange": "absent" }),
    exchange("shards", "x-consistent-hash"),
    exchange("dice", "x-random"),
  ],
  queues: queues.map((name) => queue(name)),
  bindings: [
    binding("in", "x.*", "a"),
    binding("in", "*.1", "a"),
    binding("in", "x.#", "in", toExchange),
    binding("in", "*.*", "shards", toExchange),
    binding("back", "y", "in", toExchange),
    binding("back", "y", "e"),
    binding("shards", "1", "b"),
    binding("shards", "2", "c"),
    binding("shards", "1", "amq.fanout", toExchange),
    binding("amq.fanout", "", "d"),
    binding("dice", "", "a"),
    binding("dice", "", "b"),
  ],
});

/** @type {(exchange: string, key: string) => Promise<Trace>} */
const trace = (exchange, key) => api("POST", "leveret/trace", { vhost: "/", exchange, routing_key: key });

test("a trace names the queues that a publish fills, through cycles, hashes and alternates", async () => {
  const everFilled = new Set();
  for (const key of [
    "y",
    "z",
    ...Array.from({ length: 12 }, (_, index) => `${"xw"[index % 2]}.${index >> 1}`),
  ]) {
    await api("POST", "exchanges/%2F/in/publish", {
      routing_key: key,
      properties: {},
      payload: "",
      payload_encoding: "string",
    });
    const request = { count: 9, ackmode: "ack_requeue_false", encoding: "auto" };
    const taken = await Promise.all(queues.map((name) => api("POST", `queues/%2F/${name}/get`, request)));
    const filled = queues.filter((_, index) => taken[index].length > 0);
    assert.deepEqual((await trace("in", key)).queues, filled, key);
    for (const name of filled) everFilled.add(name);
  }
  assert.equal(everFilled.size, queues.length);
});

test("of two bindings to one queue, only the one that matches is a hop", async () => {
  const { hops } = await trace("in", "w.1");
  assert.deepEqual(
    hops.filter((hop) => hop.destination === "a").map((hop) => hop.routing_key),
    ["*.1"],
  );
});

test("a random exchange gives one outcome, and says that it is by chance", async () => {
  const { queues, by_chance } = await trace("dice", "");
  assert.deepEqual([queues.length, by_chance], [1, true]);
});
