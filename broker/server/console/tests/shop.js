// A small topology with every kind of path in it.

/** @type {(name: string, type: string, args?: Table) => Table} */
export const exchange = (name, type, args = {}) => ({
  vhost: "/",
  name,
  type,
  durable: true,
  arguments: args,
});
/** @type {(name: string, args?: Table) => Table} */
export const queue = (name, args = {}) => ({ vhost: "/", name, durable: true, arguments: args });
/** @type {(source: string, key: string, destination: string, rest?: Table) => Table} */
export const binding = (source, key, destination, rest = {}) => ({
  vhost: "/",
  source,
  routing_key: key,
  destination,
  destination_type: "queue",
  arguments: {},
  ...rest,
});

export const shop = {
  exchanges: [
    exchange("orders", "topic", { "alternate-exchange": "unrouted" }),
    exchange("unrouted", "fanout"),
    exchange("regions", "headers"),
    exchange("failures", "fanout"),
  ],
  queues: [
    queue("billing", { "x-queue-type": "quorum", "x-dead-letter-exchange": "failures" }),
    queue("shipping", { "x-dead-letter-exchange": "failures" }),
    queue("refunds"),
    queue("audit"),
    queue("vat-eu"),
    queue("sales-tax-us"),
    queue("parked"),
    queue("strays"),
  ],
  bindings: [
    binding("orders", "order.created.#", "billing"),
    binding("orders", "order.paid.*", "shipping"),
    binding("orders", "order.returned.*", "refunds"),
    binding("orders", "order.#", "audit"),
    binding("orders", "order.created.*", "regions", { destination_type: "exchange" }),
    binding("regions", "", "vat-eu", { arguments: { region: "eu" } }),
    binding("regions", "", "sales-tax-us", { arguments: { region: "us" } }),
    binding("failures", "", "parked"),
    binding("unrouted", "", "strays"),
  ],
};
