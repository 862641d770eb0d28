import { openPublish } from "../actions.js";
import { address } from "../address.js";
import { exchangeSegment, get } from "../api.js";
import { bindingsCard, features, nameCell, ownerNotice, settingsCard } from "../declared.js";
import { html, patch } from "../dom.js";
import { exchangeName, pairs } from "../format.js";
import { listPage } from "../list.js";
import { live } from "../live.js";
import { button, heading } from "../widgets.js";

/** An exchange may have very many bindings, and they seldom change. */
const REFRESH_MS = 10_000;

/** @type {import("../table.js").Column<Exchange>[]} */
const columns = [
  { title: "Name", sort: "name", cell: (exchange) => nameCell("exchange", exchange) },
  { title: "Vhost", sort: "vhost", cell: (exchange) => exchange.vhost },
  { title: "Type", sort: "type", cell: (exchange) => exchange.type },
  { title: "Features", cell: features },
  { title: "Arguments", cell: (exchange) => html("code", {}, pairs(exchange.arguments)) },
];

/** @param {AbortSignal} left */
export function exchangesPage(left) {
  return listPage(left, "Exchanges", columns);
}

/**
 * @param {AbortSignal} left
 * @param {Record<string, string>} parameters
 */
export function exchangePage(left, { vhost = "/", name = "" }) {
  const content = html("div", { class: "stack" });
  const path = ["exchanges", vhost, exchangeSegment(name)];
  const load = () =>
    Promise.all([
      /** @type {Promise<Exchange>} */ (get(path)),
      /** @type {Promise<Binding[]>} */ (get([...path, "bindings", "source"])),
      /** @type {Promise<Binding[]>} */ (get([...path, "bindings", "destination"])),
    ]);
  /** @param {[Exchange, Binding[], Binding[]]} answers */
  const show = ([exchange, outgoing, incoming]) =>
    patch(
      content,
      ownerNotice("Exchange", exchange),
      bindingsCard("Routes to", vhost, outgoing, "To"),
      html("div", { class: "pair" }, bindingsCard("Fed by", vhost, incoming, "From"), settingsCard(exchange)),
    );
  live(left, load, show, REFRESH_MS);
  const actions = [
    html(
      "a",
      { class: "button", href: address("map", { vhost, search: name, exchange: name }) },
      "Show on map",
    ),
    button("Publish", () => openPublish(vhost, name)),
  ];
  return [heading(exchangeName(name), actions), content];
}
