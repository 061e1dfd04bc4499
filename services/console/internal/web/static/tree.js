// @ts-check
// A catalog as a tree in which no level has more than a screenful, and the relationships within one level.

/** @typedef {import('./types.js').Graph} Graph */
/** @typedef {import('./types.js').Edge} Edge */
/**
 * A resource, or a group that stands for several. Size counts the resources inside it.
 * @typedef {{id: string, kind: string, label: string, index: number, parent?: Item, children: Item[], size: number, outcome: string}} Item
 */

/** The most items that one level shows. */
const maxLevel = 48;
const gravity = ['', 'skipped', 'would refresh', 'would change', 'refreshed', 'changed', 'failed'];

/** @param {import('./types.js').Vertex} vertex */
export const refOf = (vertex) => `${vertex.type}[${vertex.title}]`;

/**
 * @param {Graph} graph
 * @param {Record<string, string>} outcomes of the last run, by reference
 * @returns {{root: Item, items: Item[], byID: Map<string, Item>}} items has the order of the vertices
 */
export function grow({ vertices }, outcomes) {
  const root = group('', '', 'Catalog', []);
  const items = vertices.map((v, index) => ({ ...group(refOf(v), v.type, v.title, []), index, outcome: outcomes[refOf(v)] ?? '' }));
  vertices.forEach((v, i) => (items[v.parent] ?? root).children.push(items[i]));
  // Every catalog has these two, and they are nearly always empty.
  for (const item of [root, ...items]) item.children = item.children.filter((c) => c.children.length || !['Class[Settings]', 'Class[main]'].includes(c.id));
  const byID = new Map();
  settle(root, byID);
  return { root, items, byID };
}

/**
 * @param {string} id
 * @param {string} kind
 * @param {string} label
 * @param {Item[]} children
 * @returns {Item}
 */
const group = (id, kind, label, children) => ({ id, kind, label, index: -1, children, size: 0, outcome: '' });

/**
 * @param {Item} item
 * @param {Map<string, Item>} byID
 */
function settle(item, byID) {
  byID.set(item.id, item);
  if (item.children.length > maxLevel) item.children = gather(item);
  for (const child of item.children) {
    child.parent = item;
    settle(child, byID);
    item.size += child.children.length ? child.size : 1;
    if (gravity.indexOf(child.outcome) > gravity.indexOf(item.outcome)) item.outcome = child.outcome;
  }
}

/**
 * Groups a crowded level by type, or classes by module; failing that, into runs in the catalog's order.
 * @param {Item} item
 */
function gather({ id, children }) {
  /** @type {Map<string, Item[]>} */
  const kinds = new Map();
  for (const child of children) {
    const kind = child.kind === 'Class' ? `${child.label.split('::')[0]}::*` : child.kind;
    if (!kinds.get(kind)?.push(child)) kinds.set(kind, [child]);
  }
  const grouped = [...kinds].flatMap(([kind, members]) => (members.length > 3 ? [group(`${id} ${kind}`, 'Group', kind, members)] : members));
  if (kinds.size > 1 && grouped.length <= maxLevel) return grouped;
  const length = Math.max(maxLevel, Math.ceil(children.length / maxLevel));
  return Array.from({ length: Math.ceil(children.length / length) }, (_, i) => {
    const members = children.slice(i * length, (i + 1) * length);
    return group(`${id} ${i}`, 'Group', `from ${members[0].label}`, members);
  });
}

/**
 * Returns the relationships between an item's children, by their places. One between things inside two of them counts as theirs.
 * @param {Item} container
 * @param {Item[]} items
 * @param {Edge[]} edges
 */
export function edgesWithin(container, items, edges) {
  const places = new Map(container.children.map((child, i) => [child, i]));
  const placeOf = (/** @type {Item | undefined} */ item) => {
    while (item && !places.has(item)) item = item.parent;
    return item && places.get(item);
  };
  /** @type {Map<string, Edge>} */
  const lifted = new Map();
  for (const edge of edges) {
    const [from, to] = [placeOf(items[edge.from]), placeOf(items[edge.to])];
    if (from === undefined || to === undefined || from === to) continue;
    lifted.set(`${from} ${to}`, { from, to, refresh: edge.refresh || lifted.get(`${from} ${to}`)?.refresh });
  }
  return [...lifted.values()];
}
