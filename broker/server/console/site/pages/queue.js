import { openPublish, openPurge } from "../actions.js";
import { address } from "../address.js";
import { get } from "../api.js";
import { bindingsCard, ownerNotice, settingsCard } from "../declared.js";
import { html, patch } from "../dom.js";
import { count, counted, duration } from "../format.js";
import { live } from "../live.js";
import { table } from "../table.js";
import { trafficCharts } from "../traffic.js";
import { badge, button, card, heading, link, notice, tiles } from "../widgets.js";

/** @import { Column } from "../table.js" */

/** @type {Column<Replica>[]} */
const replicaColumns = [
  { title: "Node", cell: (replica) => replica.node },
  { title: "Role", cell: ({ leader, voter }) => (leader ? "leader" : voter ? "follower" : "joining") },
  {
    title: "State",
    cell: ({ reachable }) => (reachable ? badge("reachable", "good") : badge("unreachable", "bad")),
  },
  { title: "Entries behind", numeric: true, cell: (replica) => count(replica.lag_entries) },
];

/**
 * @param {AbortSignal} left
 * @param {Record<string, string>} parameters
 */
export function queuePage(left, { vhost = "/", name = "" }) {
  const content = html("div", { class: "stack" });
  const charts = trafficCharts();
  /** @type {Column<Consumer>[]} */
  const consumerColumns = [
    {
      title: "Connection",
      cell: (consumer) => link("connection", vhost, consumer.channel_details.connection_name),
    },
    { title: "Client", cell: (consumer) => consumer.client_name },
    { title: "Tag", cell: (consumer) => consumer.consumer_tag },
    { title: "State", cell: (consumer) => consumer.activity_status },
    { title: "Acks", cell: (consumer) => (consumer.ack_required ? "manual" : "automatic") },
    { title: "Unacked", numeric: true, cell: (consumer) => count(consumer.messages_unacknowledged) },
    {
      title: "Prefetch",
      numeric: true,
      cell: ({ prefetch_count }) => (prefetch_count ? count(prefetch_count) : "no limit"),
    },
  ];
  const load = () =>
    Promise.all([
      /** @type {Promise<Queue>} */ (get(["queues", vhost, name], { allow_unknown: "true" })),
      /** @type {Promise<Binding[]>} */ (get(["queues", vhost, name, "bindings"])),
    ]);
  const refresh = live(left, load, ([queue, bindings]) => {
    const notices = [ownerNotice("Queue", queue), ...diagnose(queue).map((text) => notice(text, "warning"))];
    patch(
      content,
      html("div", { class: "stack" }, notices),
      tiles({
        Ready: count(queue.messages_ready),
        Unacked: count(queue.messages_unacknowledged),
        ...(queue.messages_delayed ? { Delayed: count(queue.messages_delayed) } : {}),
        Consumers: count(queue.consumers),
        "Oldest message": duration(queue.oldest_message_age_seconds),
      }),
      charts(queue, queue),
      card("Consumers", table(consumerColumns, queue.consumer_details ?? [], "None.")),
      html(
        "div",
        { class: "pair" },
        card("Replicas", table(replicaColumns, replicasOf(queue), "None in reach.")),
        bindingsCard("Bindings", vhost, bindings, "From"),
      ),
      settingsCard(queue),
    );
  });
  const actions = [
    html("a", { class: "button", href: address("map", { vhost, search: name }) }, "Show on map"),
    button("Publish", () => openPublish(vhost, "", name)),
    html("a", { class: "button", href: address("messages", { vhost, name }) }, "Messages"),
    button("Purge", () => openPurge(vhost, name, refresh), "risky"),
  ];
  return [heading(name, actions), content];
}

/**
 * A classic queue has one copy, on its node.
 * @param {Queue} queue
 */
function replicasOf({ replicas, node, messages }) {
  const reachable = messages != null;
  return (
    replicas?.toSorted((one, other) => one.node.localeCompare(other.node)) ?? [
      { node, leader: true, voter: true, reachable, lag_entries: null },
    ]
  );
}

/**
 * Why messages may be piling up.
 * @param {Queue} queue
 */
function diagnose({
  type,
  messages_ready,
  messages_unacknowledged,
  consumers,
  consumer_details = [],
  dead_letters_pending,
}) {
  if (messages_ready == null) return ["The queue's leader is out of reach, so its counts are unknown."];
  const isWaiting = messages_ready > 0 && type !== "stream";
  const room = consumer_details.reduce((sum, { prefetch_count }) => sum + (prefetch_count || Infinity), 0);
  const findings = [
    isWaiting && consumers === 0 && "Messages are waiting, and the queue has no consumer.",
    isWaiting &&
      room > 0 &&
      Number(messages_unacknowledged) >= room &&
      "Every consumer holds as many messages as its prefetch allows, so the rest wait for acks.",
    dead_letters_pending &&
      `${counted(dead_letters_pending, "dead letter")} not yet taken by the dead-letter exchange's queues.`,
  ];
  return findings.filter((finding) => typeof finding === "string");
}
