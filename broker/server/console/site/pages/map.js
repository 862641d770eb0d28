import { amend, current } from "../address.js";
import { get, post } from "../api.js";
import { html, patch } from "../dom.js";
import { counted, exchangeName, reason } from "../format.js";
import { parseHeaders } from "../json.js";
import { searchBox } from "../list.js";
import { live } from "../live.js";
import { draw } from "../map/draw.js";
import { buildGraph, excerpt, light } from "../map/graph.js";
import { field, heading } from "../widgets.js";

const REFRESH_MS = 10_000;
const NAMED_QUEUES = 5;
const QUEUE_FIELDS = "name,type,owner,messages,arguments,effective_policy_definition";

/**
 * @param {AbortSignal} left
 * @param {Record<string, string>} parameters
 */
export function mapPage(left, parameters) {
  const vhosts = html("select");
  const exchanges = html("datalist", { id: "exchanges" });
  const exchange = html("input", { list: "exchanges", placeholder: "(default)", value: parameters.exchange });
  const key = html("input", { placeholder: "order.created.eu", spellcheck: "false", value: parameters.key });
  const headers = html("input", {
    placeholder: '{"region": "eu"}',
    spellcheck: "false",
    value: parameters.headers,
  });
  const verdict = html("p", { class: "verdict", role: "status" });
  const canvas = html("div", { class: "canvas" });
  const omitted = html("span", { class: "omitted" });
  const search = searchBox("the map", () => {
    amend({ search: search.value });
    redraw();
  });
  let vhost = "";
  let graph = buildGraph([], [], []);
  /** @type {import("../map/graph.js").Lit | null} */
  let lit = null;
  let latestTrace = 0;

  function redraw() {
    const { part, hiddenNodes, hiddenEdges } = excerpt(graph, search.value, lit);
    patch(
      canvas,
      part.nodes.length ? draw(vhost, part, lit) : html("p", { class: "empty" }, "Nothing to show."),
    );
    const hidden = hiddenNodes
      ? counted(hiddenNodes, "more object")
      : hiddenEdges > 0 && counted(hiddenEdges, "more path");
    patch(omitted, hidden && `${hidden} not shown. Search, or type a key.`);
  }

  async function trace() {
    const round = ++latestTrace;
    const [found, text] = await follow(vhost, exchange.value, key.value, headers.value);
    if (round !== latestTrace) return;
    const isNews = verdict.textContent !== text;
    lit = found;
    patch(verdict, text);
    redraw();
    if (isNews) reveal(canvas, canvas.querySelector(".queue.lit"));
  }

  /** @param {Awaited<ReturnType<typeof load>>} topology */
  function show(topology) {
    vhost = topology.vhost;
    graph = buildGraph(topology.exchanges, topology.queues, topology.bindings);
    patch(
      vhosts,
      topology.vhosts.map((name) => html("option", { value: name, selected: name === vhost }, name)),
    );
    patch(
      exchanges,
      topology.exchanges.map(({ name }) => name !== "" && html("option", { value: name })),
    );
    void trace();
  }
  const refresh = live(left, load, show, REFRESH_MS);

  vhosts.addEventListener("change", () => {
    amend({ vhost: vhosts.value });
    void refresh();
  });
  for (const input of [exchange, key, headers]) {
    input.addEventListener("input", () => {
      amend({ exchange: exchange.value, key: key.value, headers: headers.value });
      void trace();
    });
  }
  const fields = [
    field("Vhost", vhosts),
    field("Exchange", exchange),
    field("Routing key", key),
    field("Headers", headers),
  ];
  const legend = Object.entries({
    binding: "Binding",
    dead: "Dead letters",
    alternate: "Alternate exchange",
  }).map(([kind, text]) => html("span", { class: `sample ${kind}` }, text));
  return [
    heading("Map", search),
    html("div", { class: "card probe" }, fields, exchanges, verdict),
    html("div", { class: "card" }, canvas, html("footer", { class: "map-legend" }, legend, omitted)),
  ];
}

/**
 * Scrolls the canvas alone, so that the field being typed in stays in view.
 * @param {Element} canvas
 * @param {Element | null} node
 */
function reveal(canvas, node) {
  if (!node) return;
  const [frame, box] = [canvas.getBoundingClientRect(), node.getBoundingClientRect()];
  if (box.top < frame.top || box.bottom > frame.bottom)
    canvas.scrollTop += box.top - frame.top - frame.height / 2;
  if (box.left < frame.left || box.right > frame.right)
    canvas.scrollLeft += box.left - frame.left - frame.width / 2;
}

async function load() {
  const vhosts = (await /** @type {Promise<{ name: string }[]>} */ (get(["vhosts"]))).map(({ name }) => name);
  const vhost = current().parameters.vhost ?? vhosts[0];
  if (vhost === undefined) throw new Error("You have access to no vhost.");
  const [exchanges, queues, bindings] = await Promise.all([
    /** @type {Promise<Exchange[]>} */ (get(["exchanges", vhost])),
    /** @type {Promise<Queue[]>} */ (get(["queues", vhost], { columns: QUEUE_FIELDS })),
    /** @type {Promise<Binding[]>} */ (get(["bindings", vhost])),
  ]);
  return { vhosts, vhost, exchanges, queues, bindings };
}

/**
 * Asks the broker's own router, and publishes nothing.
 * @param {string} vhost
 * @param {string} exchange
 * @param {string} key
 * @param {string} headers
 * @returns {Promise<[import("../map/graph.js").Lit | null, string]>}
 */
async function follow(vhost, exchange, key, headers) {
  if (!exchange && !key)
    return [null, "Choose an exchange and type a key to see where a message would go. Nothing is sent."];
  try {
    /** @type {Trace} */
    const { queues, hops, by_chance } = await post(["leveret", "trace"], {
      vhost,
      exchange,
      routing_key: key,
      headers: parseHeaders(headers),
    });
    const names = queues.slice(0, NAMED_QUEUES).join(", ") + (queues.length > NAMED_QUEUES ? ", …" : "");
    const text = queues.length
      ? `Reaches ${counted(queues.length, "queue")}: ${names}`
      : `Reaches no queue from ${exchangeName(exchange)}.`;
    return [light(exchange, hops), by_chance ? `${text} (one of several random outcomes)` : text];
  } catch (error) {
    return [null, reason(error)];
  }
}
