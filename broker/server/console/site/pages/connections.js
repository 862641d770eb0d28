import { get } from "../api.js";
import { html, patch } from "../dom.js";
import { count, duration, plain } from "../format.js";
import { listPage } from "../list.js";
import { live } from "../live.js";
import { table } from "../table.js";
import { badge, card, factList, heading, link } from "../widgets.js";

/** @import { Column } from "../table.js" */

/** @type {Column<Connection>[]} */
const columns = [
  { title: "Connection", sort: "name", cell: ({ vhost, name }) => link("connection", vhost, name) },
  {
    title: "Client",
    cell: ({ client_properties: client }) => plain(client.connection_name ?? client.product),
  },
  { title: "User", sort: "user", cell: (connection) => connection.user },
  { title: "Vhost", sort: "vhost", cell: (connection) => connection.vhost },
  { title: "Node", sort: "node", cell: (connection) => connection.node },
  {
    title: "State",
    sort: "state",
    cell: ({ state }) => badge(state, state === "running" ? "good" : "warning"),
  },
  { title: "Channels", sort: "channels", numeric: true, cell: (connection) => count(connection.channels) },
  { title: "Age", numeric: true, cell: age },
];

/** @type {Column<Channel>[]} */
const channelColumns = [
  { title: "Number", cell: (channel) => String(channel.number) },
  {
    title: "Mode",
    cell: ({ confirm, transactional }) => (confirm ? "confirms" : transactional ? "transactions" : "plain"),
  },
  { title: "Consumers", numeric: true, cell: (channel) => count(channel.consumer_count) },
  {
    title: "Prefetch",
    numeric: true,
    cell: ({ prefetch_count }) => (prefetch_count ? count(prefetch_count) : "no limit"),
  },
  { title: "Unacked", numeric: true, cell: (channel) => count(channel.messages_unacknowledged) },
  { title: "Unconfirmed", numeric: true, cell: (channel) => count(channel.messages_unconfirmed) },
];

/** @param {Connection} connection */
function age({ connected_at }) {
  return duration((Date.now() - connected_at) / 1000);
}

/** @param {AbortSignal} left */
export function connectionsPage(left) {
  return listPage(left, "Connections", columns);
}

/**
 * @param {AbortSignal} left
 * @param {Record<string, string>} parameters
 */
export function connectionPage(left, { name = "" }) {
  const content = html("div", { class: "stack" });
  const load = () =>
    Promise.all([
      /** @type {Promise<Connection>} */ (get(["connections", name])),
      /** @type {Promise<Channel[]>} */ (get(["connections", name, "channels"])),
    ]);
  live(left, load, ([connection, channels]) => {
    const { user, vhost, node, state, ssl, client_properties } = connection;
    const capabilities = Object.entries(client_properties.capabilities ?? {}).filter(([, isOn]) => isOn);
    const client = { ...client_properties, capabilities: capabilities.map(([name]) => name).join(", ") };
    const facts = {
      User: user,
      Vhost: vhost,
      Node: node,
      State: state,
      TLS: ssl ? "yes" : "no",
      Age: age(connection),
    };
    patch(
      content,
      card("Channels", table(channelColumns, channels, "None.")),
      html("div", { class: "pair" }, card("Connection", factList(facts)), card("Client", factList(client))),
    );
  });
  return [heading(name), content];
}
