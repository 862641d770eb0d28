import { nameCell } from "../declared.js";
import { count, duration, rate } from "../format.js";
import { listPage } from "../list.js";
import { rateOf } from "../traffic.js";

/** @type {import("../table.js").Column<Queue>[]} */
export const queueColumns = [
  { title: "Name", sort: "name", cell: (queue) => nameCell("queue", queue) },
  { title: "Vhost", sort: "vhost", cell: (queue) => queue.vhost },
  { title: "Type", sort: "type", cell: (queue) => queue.type },
  figure("Ready", "messages_ready", (queue) => count(queue.messages_ready)),
  figure("Unacked", "messages_unacknowledged", (queue) => count(queue.messages_unacknowledged)),
  figure("Consumers", "consumers", (queue) => count(queue.consumers)),
  figure("In", "message_stats.publish_details.rate", (queue) => rate(rateOf(queue, "publish"))),
  figure("Out", "message_stats.deliver_get_details.rate", (queue) => rate(rateOf(queue, "deliver_get"))),
  figure("Oldest", "oldest_message_age_seconds", (queue) => duration(queue.oldest_message_age_seconds)),
];

/**
 * @param {string} title
 * @param {string} sort
 * @param {(queue: Queue) => string} cell
 */
function figure(title, sort, cell) {
  return { title, sort, cell, numeric: true };
}

/** @param {AbortSignal} left */
export function queuesPage(left) {
  return listPage(left, "Queues", queueColumns);
}
