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
  live(left, load, ([overview, deepest, downFirst, nodes]) => {
    const { queue_totals: depth, object_totals: objects } = overview;
    patch(identity, `${overview.cluster_name} · version ${overview.product_version}`);
    const alarms = nodes.map((node) => {
      const trouble = troubleOf(node);
      return trouble && notice(`Node ${node.name} is ${trouble}.`, "bad");
    });
    const down = downFirst.items.filter((queue) => queue.messages == null);
    const waiting = deepest.items.filter((queue) => queue.messages);
    patch(
      content,
      html(
        "div",
        { class: "stack" },
        alarms,
        down.length > 0 && notice("Some queues are out of reach. The totals leave them out.", "bad"),
      ),
      tiles({
        Ready: count(depth.messages_ready),
        Unacked: count(depth.messages_unacknowledged),
        Queues: count(objects.queues),
        Consumers: count(objects.consumers),
        Connections: count(objects.connections),
      }),
      charts(depth, overview),
      card(
        "Deepest queues",
        table(queueColumns, waiting, down.length ? "Those in reach are empty." : "Every queue is empty."),
      ),
      down.length > 0 && card("Out of reach", table(queueColumns, down, "")),
    );
  });
  return [heading("Overview", identity), content];
}

function load() {
  /** @type {(sort: string, reverse: boolean) => Promise<Listing<Queue>>} */
  const first = (sort, reverse) =>
    get(["queues"], { page: "1", page_size: "8", sort, sort_reverse: String(reverse) });
  /** @type {Promise<BrokerNode[]>} */
  const nodes = get(["nodes"]);
  return Promise.all([
    /** @type {Promise<Overview>} */ (get(["overview"])),
    first("messages", true),
    // An unknown count sorts before zero.
    first("messages", false),
    // Only users who may monitor see the nodes.
    nodes.catch((error) => (isDenied(error) ? [] : Promise.reject(error))),
  ]);
}
