// Places a graph in columns, so that messages flow from left to right.
//
// Nodes take the even columns. An edge takes a slot in every column that it crosses, and carries its
// label in one of them, so no line runs through a node and no two labels overlap.

/** @import { Edge, Graph } from "./graph.js" */

export const NODE_WIDTH = 160;
export const NODE_HEIGHT = 46;
const LABEL_WIDTH = 136;
const COLUMN_GAP = 32;
const NODE_PITCH = NODE_HEIGHT + 16;
const EDGE_PITCH = 28;
const MARGIN = 16;
const SWEEPS = 4;
const MIN_GRID_COLUMNS = 4;

/** @typedef {{ column: number, pitch: number, x: number, y: number, before: Slot[], after: Slot[] }} Slot `x` and `y` are its middle. */
/** @typedef {{ edge: Edge, slots: Slot[], label: Slot }} Track Its slots run from the edge's start to its end. */

/** @param {Graph} graph */
export function layOut(graph) {
  const ranks = rank(graph);
  const nodes = graph.nodes.map((node) => ({
    node,
    slot: newSlot(2 * (ranks.get(node.id) ?? 0), NODE_PITCH),
  }));
  const slots = new Map(nodes.map(({ node, slot }) => [node.id, slot]));
  const tracks = graph.edges.flatMap((edge) => {
    const [from, to] = [slots.get(edge.from), slots.get(edge.to)];
    return from && to ? [newTrack(edge, from, to)] : [];
  });
  const groups = components([...slots.values()]);
  let bottom = MARGIN;
  let right = 0;
  for (const group of groups.filter(({ length }) => length > 1)) {
    bottom = arrange(group, bottom);
    right = group.reduce((most, { x }) => Math.max(most, x + NODE_WIDTH / 2), right);
  }
  const loners = groups.filter(({ length }) => length === 1).flat();
  const across = Math.max(MIN_GRID_COLUMNS, Math.floor(right / (NODE_WIDTH + COLUMN_GAP)));
  loners.forEach((slot, index) => {
    slot.x = MARGIN + NODE_WIDTH / 2 + (index % across) * (NODE_WIDTH + COLUMN_GAP);
    slot.y = bottom + NODE_PITCH * (Math.floor(index / across) + 0.5);
    right = Math.max(right, slot.x + NODE_WIDTH / 2);
  });
  const height = bottom + NODE_PITCH * Math.ceil(loners.length / across) + MARGIN;
  return { nodes, tracks, width: right + MARGIN, height };
}

/** @param {Slot} slot */
export function halfWidth({ column }) {
  return (column % 2 ? LABEL_WIDTH : NODE_WIDTH) / 2;
}

/**
 * Each node's distance from the start of its longest way. An edge that closes a cycle does not count.
 * @param {Graph} graph
 */
function rank({ nodes, edges }) {
  const leaving = Map.groupBy(edges, ({ from }) => from);
  const targets = new Set(edges.map(({ to }) => to));
  const seen = new Set();
  /** @type {string[]} */
  const order = [];
  /** @param {string} id */
  function visit(id) {
    if (seen.has(id)) return;
    seen.add(id);
    for (const { to } of leaving.get(id) ?? []) visit(to);
    order.unshift(id);
  }
  // A cycle with no way into it starts at its busiest node, which is most likely the one published to.
  /** @param {{ id: string }} node */
  const fanOut = ({ id }) => leaving.get(id)?.length ?? 0;
  const busiest = nodes.toSorted((one, other) => fanOut(other) - fanOut(one));
  for (const { id } of [...nodes.filter(({ id }) => !targets.has(id)), ...busiest]) visit(id);
  const ranks = new Map(order.map((id) => [id, 0]));
  const done = new Set();
  for (const id of order) {
    done.add(id);
    for (const { to } of leaving.get(id) ?? []) {
      if (!done.has(to)) ranks.set(to, Math.max(ranks.get(to) ?? 0, (ranks.get(id) ?? 0) + 1));
    }
  }
  return ranks;
}

/**
 * @param {number} column
 * @param {number} pitch
 * @returns {Slot}
 */
function newSlot(column, pitch) {
  const x = MARGIN + NODE_WIDTH / 2 + column * ((NODE_WIDTH + LABEL_WIDTH) / 2 + COLUMN_GAP);
  return { column, pitch, x, y: 0, before: [], after: [] };
}

/**
 * @param {Edge} edge
 * @param {Slot} from
 * @param {Slot} to
 * @returns {Track}
 */
function newTrack(edge, from, to) {
  const step = to.column < from.column ? -1 : 1;
  const label = newSlot(from.column + step, EDGE_PITCH);
  const slots = [from, label];
  for (let column = label.column + step; from !== to && column !== to.column; column += step) {
    slots.push(newSlot(column, EDGE_PITCH));
  }
  slots.push(to);
  slots.reduce((one, next) => {
    const [left, right] = one.column < next.column ? [one, next] : [next, one];
    left.after.push(right);
    right.before.push(left);
    return next;
  });
  return { edge, slots, label };
}

/**
 * Groups of slots that are joined, the largest first.
 * @param {Slot[]} starts
 */
function components(starts) {
  const seen = new Set();
  const groups = starts.map((start) => {
    const group = new Set(seen.has(start) ? [] : [start]);
    for (const slot of group) {
      seen.add(slot);
      for (const neighbour of [...slot.after, ...slot.before]) group.add(neighbour);
    }
    return [...group];
  });
  return groups.sort((one, other) => other.length - one.length);
}

/**
 * Draws each slot towards its neighbours, column by column and back. Returns where the group ends.
 * @param {Slot[]} group
 * @param {number} top
 */
function arrange(group, top) {
  const byColumn = [...Map.groupBy(group, ({ column }) => column)].sort(([one], [other]) => one - other);
  const columns = byColumn.map(([, slots]) => slots);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns) settle(column, ({ before }) => before);
    for (const column of columns.toReversed()) settle(column, ({ after }) => after);
  }
  for (const column of columns) settle(column, ({ before }) => before);
  for (const [index, column] of byColumn) if (index % 2) settle(column, quieterSide);
  const highest = group.reduce((least, { y, pitch }) => Math.min(least, y - pitch / 2), Infinity);
  for (const slot of group) slot.y += top - highest;
  return group.reduce((most, { y, pitch }) => Math.max(most, y + pitch / 2), top) + MARGIN;
}

/**
 * A label lines up with the end of its edge that has fewer edges.
 * @param {Slot} slot
 */
function quieterSide({ before, after }) {
  return (before[0]?.after.length ?? 0) < (after[0]?.before.length ?? 0) ? before : after;
}

/**
 * Puts each slot as near to its neighbours' height as it can get. Slots that would overlap join in a
 * block, which sits where its members want to be on average.
 * @param {Slot[]} column
 * @param {(slot: Slot) => Slot[]} neighboursOf
 */
function settle(column, neighboursOf) {
  for (const slot of column) {
    const neighbours = neighboursOf(slot);
    if (neighbours.length) slot.y = neighbours.reduce((sum, { y }) => sum + y, 0) / neighbours.length;
  }
  column.sort((one, other) => one.y - other.y);
  /** @type {{ slots: Slot[], top: number, height: number }[]} */
  const blocks = [];
  for (const slot of column) {
    let block = { slots: [slot], top: slot.y - slot.pitch / 2, height: slot.pitch };
    for (let above = blocks.at(-1); above && above.top + above.height > block.top; above = blocks.at(-1)) {
      blocks.pop();
      const slots = [...above.slots, ...block.slots];
      const top =
        (above.top * above.slots.length + (block.top - above.height) * block.slots.length) / slots.length;
      block = { slots, top, height: above.height + block.height };
    }
    blocks.push(block);
  }
  for (const block of blocks) {
    let edge = block.top;
    for (const slot of block.slots) {
      slot.y = edge + slot.pitch / 2;
      edge += slot.pitch;
    }
  }
}
