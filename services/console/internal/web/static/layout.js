// @ts-check
// Lays a small graph out in columns, so that arrows run from left to right and pass between the boxes.

/** @typedef {import('./types.js').Edge} Edge */
/**
 * The place of a box, or of an arrow that crosses a column. Its y is that of its middle.
 * @typedef {{box: number, x: number, y: number, height: number, before: Slot[]}} Slot
 */

export const boxWidth = 188;
export const boxHeight = 46;
const [gapX, gapY] = [44, 10];

/**
 * Gives each box its column: one beyond all that it follows. An edge that closes a cycle is ignored.
 * @param {Edge[]} edges
 */
function rank(edges) {
  /** @type {Map<number, number>} */
  const columns = new Map();
  /** @type {(box: number) => number} */
  const columnOf = (box) => {
    if (!columns.has(box)) {
      columns.set(box, -1);
      columns.set(box, Math.max(0, ...edges.filter((e) => e.to === box).map((e) => columnOf(e.from) + 1)));
    }
    return columns.get(box) ?? 0;
  };
  for (const e of edges) columnOf(e.to);
  return columnOf;
}

/**
 * Drops each plain edge that a longer way implies.
 * @param {Edge[]} edges
 * @param {(box: number) => number} columnOf
 */
function reduce(edges, columnOf) {
  const forward = edges.filter((e) => columnOf(e.from) < columnOf(e.to));
  /** @type {Map<number, Set<number>>} */
  const known = new Map();
  const next = (/** @type {number} */ box) => forward.filter((e) => e.from === box).map((e) => e.to);
  /** @type {(box: number) => Set<number>} */
  const beyond = (box) => {
    const found = known.get(box) ?? new Set(next(box).flatMap((n) => [n, ...beyond(n)]));
    known.set(box, found);
    return found;
  };
  return edges.filter((e) => e.refresh || !next(e.from).some((n) => beyond(n).has(e.to)));
}

/**
 * Places the boxes that have edges.
 * @param {Edge[]} edges
 */
export function layOut(edges) {
  const columnOf = rank(edges);
  /** @type {Slot[][]} */
  const columns = [];
  const add = (/** @type {number} */ column, /** @type {number} */ box) => {
    /** @type {Slot} */
    const slot = { box, x: column * (boxWidth + gapX), y: 0, height: box < 0 ? 2 : boxHeight, before: [] };
    (columns[column] ??= []).push(slot);
    return slot;
  };
  const boxes = new Map([...new Set(edges.flatMap((e) => [e.from, e.to]))].sort((a, b) => a - b).map((box) => [box, add(columnOf(box), box)]));
  const slotOf = (/** @type {number} */ box) => /** @type {Slot} */ (boxes.get(box));
  // Arrows to one box share a lane across a column.
  /** @type {Map<string, Slot>} */
  const lanes = new Map();
  const routes = reduce(edges, columnOf).map((edge) => {
    const slots = [slotOf(edge.from)];
    for (let column = columnOf(edge.from) + 1; column < columnOf(edge.to); column++) {
      const key = `${column} ${edge.to} ${Boolean(edge.refresh)}`;
      const lane = lanes.get(key) ?? add(column, -1);
      lanes.set(key, lane);
      slots.push(lane);
    }
    slots.push(slotOf(edge.to));
    slots.slice(1).forEach((slot, i) => slots[i].x < slot.x && slot.before.push(slots[i]));
    return { edge, slots };
  });
  columns.forEach(stack);
  return {
    boxes: columns.flat().filter((slot) => slot.box >= 0),
    arrows: routes.map(({ edge, slots }) => ({ edge, path: curve(slots) })),
    width: Math.max(0, columns.length * (boxWidth + gapX) - gapX),
    height: Math.max(0, ...columns.flat().map((slot) => slot.y + slot.height / 2)),
  };
}

/**
 * Puts each slot of a column as near as it can to those that lead to it.
 * @param {Slot[]} column
 */
function stack(column) {
  const wish = (/** @type {Slot} */ slot) => slot.before.reduce((sum, other) => sum + other.y, 0) / (slot.before.length || 1);
  let top = 0;
  for (const slot of column.sort((a, b) => wish(a) - wish(b))) {
    slot.y = Math.max(top + slot.height / 2, wish(slot));
    top = slot.y + slot.height / 2 + gapY;
  }
}

/** @param {Slot[]} slots */
function curve(slots) {
  return `M${slots[0].x + boxWidth} ${slots[0].y}` + slots.slice(1).map(({ x, y, box }, i) => {
    const from = slots[i];
    return `C${from.x + boxWidth + gapX / 2} ${from.y} ${x - gapX / 2} ${y} ${x - 7} ${y}H${box < 0 ? x + boxWidth : x - 1}`;
  }).join('');
}
