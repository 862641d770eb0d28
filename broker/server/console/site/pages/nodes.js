import { amend } from "../address.js";
import { get } from "../api.js";
import { html, patch } from "../dom.js";
import { bytes, duration } from "../format.js";
import { searchBox } from "../list.js";
import { live } from "../live.js";
import { table } from "../table.js";
import { badge, heading } from "../widgets.js";

/** @type {import("../table.js").Column<BrokerNode>[]} */
const columns = [
  { title: "Name", cell: (node) => node.name },
  { title: "State", cell: state },
  { title: "Memory", cell: memory },
  { title: "Disk free", numeric: true, cell: (node) => bytes(node.disk_free) },
  { title: "Up for", numeric: true, cell: ({ uptime }) => duration(uptime && uptime / 1000) },
];

/** @param {BrokerNode} node */
export function troubleOf({ running, disk_free_alarm, mem_alarm }) {
  if (!running) return "unreachable";
  if (disk_free_alarm) return "low on disk";
  return mem_alarm ? "low on memory" : null;
}

/** @param {BrokerNode} node */
function state(node) {
  const trouble = troubleOf(node);
  if (trouble) return badge(trouble, "bad");
  return node.being_drained ? badge("retiring", "warning") : badge("running", "good");
}

/** @param {BrokerNode} node */
function memory({ mem_used, mem_limit }) {
  if (!mem_limit) return bytes(mem_used);
  const meter = html("progress", { value: mem_used, max: mem_limit, "aria-label": "Memory in use" });
  return [meter, `${bytes(mem_used)} of ${bytes(mem_limit)}`];
}

/** @param {AbortSignal} left */
export function nodesPage(left) {
  const rows = html("div", { class: "card" });
  const search = searchBox("nodes", () => {
    amend({ search: search.value });
    void refresh();
  });
  /** @param {BrokerNode[]} nodes */
  function show(nodes) {
    const matches = nodes.filter(({ name }) => name.toLowerCase().includes(search.value.toLowerCase()));
    patch(rows, table(columns, matches, "No nodes match."));
  }
  const refresh = live(left, () => get(["nodes"]), show);
  return [heading("Nodes", search), rows];
}
