import { address } from "../address.js";
import { svg } from "../dom.js";
import { exchangeName } from "../format.js";
import { halfWidth, layOut, NODE_HEIGHT, NODE_WIDTH } from "./layout.js";

/** @import { Graph, GraphNode, Lit } from "./graph.js" */
/** @import { Slot, Track } from "./layout.js" */

const NAME_CHARACTERS = 18;
const LABEL_CHARACTERS = 18;
/** A map up to this wide shrinks to fit a desktop window. A wider one scrolls. */
const SNUG_WIDTH = 1600;
const ARROW_LENGTH = 7;
/** Edges that run backwards meet a node this far below the others. */
const BACKWARD_OFFSET = 12;

/**
 * @param {string} vhost
 * @param {Graph} graph
 * @param {Lit | null} lit
 */
export function draw(vhost, graph, lit) {
  const { nodes, tracks, width, height } = layOut(graph);
  /** @param {Track} track */
  const isLit = ({ edge }) => lit?.edges.has(edge.id) ?? false;
  const litLast = tracks.toSorted((one, other) => Number(isLit(one)) - Number(isLit(other)));
  return svg(
    "svg",
    {
      class: ["map", lit && "tracing", width < SNUG_WIDTH && "snug"].filter(Boolean).join(" "),
      width,
      height,
      viewBox: `0 0 ${width} ${height}`,
      role: "group",
      "aria-label": "Topology",
    },
    svg(
      "g",
      {},
      litLast.map((track) => drawEdge(track, isLit(track))),
    ),
    svg(
      "g",
      {},
      nodes.map(({ node, slot }) => drawNode(vhost, node, slot, lit?.nodes.has(node.id) ?? false)),
    ),
  );
}

/**
 * @param {string} vhost
 * @param {GraphNode} node
 * @param {Slot} slot
 * @param {boolean} isLit
 */
function drawNode(vhost, { kind, name, detail, isManaged, isMissing }, { x, y }, isLit) {
  const title = exchangeName(name);
  const box = { x: x - NODE_WIDTH / 2, y: y - NODE_HEIGHT / 2, width: NODE_WIDTH, height: NODE_HEIGHT };
  const style = ["node", kind, isLit && "lit", isMissing && "missing"].filter(Boolean).join(" ");
  return svg(
    "a",
    { class: style, href: !isMissing && address(kind, { vhost, name }) },
    svg("title", {}, `${title}: ${detail}${isManaged ? ", managed" : ""}`),
    svg("rect", { ...box, rx: kind === "exchange" ? NODE_HEIGHT / 2 : 6 }),
    svg("text", { class: "title", x, y: y - 3 }, shorten(title, NAME_CHARACTERS)),
    svg("text", { class: "detail", x, y: y + 13 }, detail),
    isManaged && [
      svg("rect", { class: "tag", x: x + 16, y: box.y - 7, width: 54, height: 13, rx: 6.5 }),
      svg("text", { class: "tag", x: x + 43, y: box.y + 2.5 }, "managed"),
    ],
  );
}

/**
 * @param {Track} track
 * @param {boolean} isLit
 */
function drawEdge({ edge, slots, label }, isLit) {
  const [first = "", ...others] = edge.labels;
  const more = others.length ? ` +${others.length}` : "";
  const { line, arrow } = slots[0] === slots.at(-1) ? loop(slots[0] ?? label, label) : course(slots, label);
  return svg(
    "g",
    { class: `edge ${edge.kind}${isLit ? " lit" : ""}` },
    svg("title", {}, edge.labels.slice(0, 20).join("\n")),
    svg("path", { class: "course", d: line }),
    svg("path", { class: "arrow", d: arrow }),
    svg("text", { x: label.x, y: label.y - 6 }, shorten(first, LABEL_CHARACTERS - more.length) + more),
  );
}

/**
 * Straight through each slot, and curved between them.
 * @param {Slot[]} slots
 * @param {Slot} label
 */
function course([start, ...rest], label) {
  const from = start ?? label;
  const direction = Math.sign(label.x - from.x);
  const offset = direction < 0 ? BACKWARD_OFFSET : 0;
  let [x, y] = [from.x + direction * (halfWidth(from) - offset), from.y + offset];
  let line = `M${x} ${y}`;
  rest.forEach((slot, index) => {
    const isLast = index === rest.length - 1;
    // Curves start inside a slot without a label, which makes them gentler.
    const half = isLast ? halfWidth(slot) + ARROW_LENGTH : halfWidth(slot) * (slot === label ? 0.8 : 0.5);
    const [entry, level] = [slot.x - direction * half, slot.y + (isLast ? offset : 0)];
    line += `C${(x + entry) / 2} ${y} ${(x + entry) / 2} ${level} ${entry} ${level}`;
    [x, y] = [isLast ? entry : slot.x + direction * half, level];
    line += `H${x}`;
  });
  return { line, arrow: arrowHead(x, y, direction) };
}

/**
 * @param {Slot} node
 * @param {Slot} label
 */
function loop(node, label) {
  const [x, y] = [node.x + halfWidth(node), node.y];
  const line = `M${x} ${y}L${label.x} ${label.y}q24 6 0 ${BACKWARD_OFFSET}L${x + ARROW_LENGTH} ${y + BACKWARD_OFFSET}`;
  return { line, arrow: arrowHead(x + ARROW_LENGTH, y + BACKWARD_OFFSET, -1) };
}

/**
 * @param {number} x
 * @param {number} y
 * @param {number} direction
 */
function arrowHead(x, y, direction) {
  return `M${x} ${y - 4}l${direction * ARROW_LENGTH} 4l${-direction * ARROW_LENGTH} 4z`;
}

/**
 * Keeps both ends, since names often differ only in their last characters.
 * @param {string} text
 * @param {number} limit
 */
function shorten(text, limit) {
  const characters = [...text];
  if (characters.length <= limit) return text;
  const head = Math.floor(limit / 2);
  return `${characters.slice(0, head).join("")}…${characters.slice(head + 1 - limit).join("")}`;
}
