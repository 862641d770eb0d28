// A vhost's topology as nodes and edges, and the part of it that is worth drawing.

import { counted, exchangeName, pairs, plain } from "../format.js";

const MAX_NODES = 150;
const MAX_EDGES = 400;

/**
 * @typedef {object} GraphNode
 * @property {string} id
 * @property {"exchange" | "queue"} kind
 * @property {string} name
 * @property {string} detail
 * @property {boolean} [isManaged]
 * @property {boolean} [isMissing] Something names it, and it does not exist.
 */
/** @typedef {"binding" | "dead" | "alternate"} EdgeKind */
/** @typedef {{ id: string, kind: EdgeKind, from: string, to: string, labels: string[] }} Edge */
/** @typedef {{ nodes: GraphNode[], edges: Edge[] }} Graph */
/** @typedef {{ nodes: Set<string>, edges: Map<string, Edge> }} Lit The way that one message takes. */

/**
 * @param {Exchange[]} exchanges
 * @param {Queue[]} queues
 * @param {Binding[]} bindings
 * @returns {Graph}
 */
export function buildGraph(exchanges, queues, bindings) {
  /** @type {Map<string, GraphNode>} */
  const nodes = new Map();
  /** @type {Map<string, Edge>} */
  const edges = new Map();
  /** @type {(kind: GraphNode["kind"], name: string, rest?: Partial<GraphNode>) => string} */
  const node = (kind, name, rest = { isMissing: true }) => {
    const id = nodeId(kind, name);
    if (!nodes.has(id)) nodes.set(id, { id, kind, name, detail: `missing ${kind}`, ...rest });
    return id;
  };
  for (const { name, type, owner } of exchanges) {
    node("exchange", name, { detail: `${type} exchange`, isManaged: owner != null });
  }
  for (const { name, messages, owner } of queues) {
    const detail = messages == null ? "depth unknown" : counted(messages, "message");
    node("queue", name, { detail, isManaged: owner != null });
  }
  // Every queue is bound to the default exchange, so those bindings say nothing.
  for (const binding of bindings.filter(({ source }) => source)) {
    const to = node(binding.destination_type, binding.destination);
    connect(edges, "binding", node("exchange", binding.source), to, bindingLabel(binding));
  }
  for (const exchange of exchanges) {
    const alternate = setting(exchange, "", "alternate-exchange");
    if (alternate === undefined) continue;
    connect(edges, "alternate", node("exchange", exchange.name), node("exchange", alternate), "unrouted");
  }
  for (const queue of queues) {
    const exchange = setting(queue, "x-", "dead-letter-exchange");
    if (exchange === undefined) continue;
    const key = setting(queue, "x-", "dead-letter-routing-key");
    const isDirect = exchange === "" && key !== undefined;
    const to = isDirect ? node("queue", key) : node("exchange", exchange);
    connect(
      edges,
      "dead",
      node("queue", queue.name),
      to,
      isDirect || !key ? "dead letters" : `dead as ${key}`,
    );
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()] };
}

/**
 * @param {string} exchange
 * @param {Hop[]} hops
 * @returns {Lit}
 */
export function light(exchange, hops) {
  const lit = { nodes: new Set([nodeId("exchange", exchange)]), edges: new Map() };
  for (const hop of hops) {
    const [from, to] = [nodeId("exchange", hop.source), nodeId(hop.destination_type, hop.destination)];
    lit.nodes.add(to);
    if (hop.alternate) connect(lit.edges, "alternate", from, to, "unrouted");
    else connect(lit.edges, "binding", from, to, bindingLabel(hop));
  }
  return lit;
}

/**
 * What to draw: the lit way first, then what matches the search, with all that leads to it or from it.
 * The counts say how much of that is over the limits.
 * @param {Graph} graph
 * @param {string} search
 * @param {Lit | null} lit
 */
export function excerpt(graph, search, lit) {
  const edges = [...(lit?.edges.values() ?? []), ...graph.edges.filter(({ id }) => !lit?.edges.has(id))];
  const connected = new Set(edges.flatMap(({ from, to }) => [from, to]));
  const text = search.toLowerCase();
  /** @param {GraphNode} node */
  const isWanted = ({ id, kind, name }) => {
    if (text) return exchangeName(name).toLowerCase().includes(text);
    const isBuiltIn = kind === "exchange" && (name === "" || name.startsWith("amq."));
    return connected.has(id) || !isBuiltIn;
  };
  const matches = graph.nodes.filter(isWanted).map(({ id }) => id);
  const around = text
    ? [...reach(matches, edges, "to", "from"), ...reach(matches, edges, "from", "to")]
    : connected;
  const wanted = new Set([...(lit?.nodes ?? []), ...(text ? matches : []), ...around, ...matches]);
  const shown = new Set([...wanted].slice(0, MAX_NODES));
  const shownEdges = edges.filter(({ from, to }) => shown.has(from) && shown.has(to));
  const kept = shownEdges.slice(0, MAX_EDGES).sort((one, other) => one.id.localeCompare(other.id));
  /** @type {Graph} */
  const part = { nodes: graph.nodes.filter(({ id }) => shown.has(id)), edges: kept };
  return { part, hiddenNodes: wanted.size - shown.size, hiddenEdges: shownEdges.length - kept.length };
}

/**
 * The nodes that edges lead to from `starts`, the nearest first.
 * @param {string[]} starts
 * @param {Edge[]} edges
 * @param {"from" | "to"} tail
 * @param {"from" | "to"} head
 */
function reach(starts, edges, tail, head) {
  const leaving = Map.groupBy(edges, (edge) => edge[tail]);
  const found = new Set(starts);
  for (const id of found) for (const edge of leaving.get(id) ?? []) found.add(edge[head]);
  return found;
}

/**
 * @param {GraphNode["kind"]} kind
 * @param {string} name
 */
function nodeId(kind, name) {
  return `${kind}:${name}`;
}

/**
 * Bindings between the same two ends share one edge.
 * @param {Map<string, Edge>} edges
 * @param {EdgeKind} kind
 * @param {string} from
 * @param {string} to
 * @param {string} label
 */
function connect(edges, kind, from, to, label) {
  const id = JSON.stringify([from, to, kind]);
  const edge = edges.get(id) ?? { id, kind, from, to, labels: [] };
  if (label) edge.labels.push(label);
  edges.set(id, edge);
}

/** @param {Binding} binding */
function bindingLabel(binding) {
  return binding.routing_key || pairs(binding.arguments);
}

/**
 * An argument wins over a policy.
 * @param {Declared} object
 * @param {string} argumentPrefix
 * @param {string} name
 */
function setting(object, argumentPrefix, name) {
  const value = object.arguments[argumentPrefix + name] ?? object.effective_policy_definition?.[name];
  return value == null ? undefined : plain(value);
}
