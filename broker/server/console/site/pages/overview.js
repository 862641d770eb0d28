import { get } from "../api.js";
import { html, patch } from "../dom.js";
import { count } from "../format.js";
import { isDenied, live } from "../live.js";
import { table } from "../table.js";
import { trafficCharts } from "../traffic.js";
import { card, heading, notice, tiles } from "../widgets.js";
import { troubleOf } from "./nodes.js";
import { queueColumns } from "./queues.js";

// Kept between visits, since this is the page that people come back to.
const charts = trafficCharts();

/** @param {AbortSignal} left */
export function overviewPage(left) {
  const identity = html("span", { class: "muted" });
  const content = html("div", { class: "stack" });
  live(left, load, ([overview, deepest, nodes]) => {
    const { queue_totals: depth, object_totals: objects } = overview;
    patch(identity, `${overview.cluster_name} · version ${overview.product_version}`);
    const alarms = nodes.map((node) => {
      const trouble = troubleOf(node);
      return trouble && notice(`Node ${node.name} is ${trouble}.`, "bad");
    });
    const waiting = deepest.items.filter((queue) => queue.messages);
    patch(
      content,
      html("div", { class: "stack" }, alarms),
      tiles({
        Ready: count(depth.messages_ready),
        Unacked: count(depth.messages_unacknowledged),
        Queues: count(objects.queues),
        Consumers: count(objects.consumers),
        Connections: count(objects.connections),
      }),
      charts(depth, overview),
      card("Deepest queues", table(queueColumns, waiting, "Every queue is empty.")),
    );
  });
  return [heading("Overview", identity), content];
}

/** @returns {Promise<[Overview, Listing<Queue>, BrokerNode[]]>} */
function load() {
  /** @type {Promise<BrokerNode[]>} */
  const nodes = get(["nodes"]);
  return Promise.all([
    /** @type {Promise<Overview>} */ (get(["overview"])),
    /** @type {Promise<Listing<Queue>>} */ (
      get(["queues"], { page: "1", page_size: "8", sort: "messages", sort_reverse: "true" })
    ),
    // Only users who may monitor see the nodes.
    nodes.catch((error) => (isDenied(error) ? [] : Promise.reject(error))),
  ]);
}
