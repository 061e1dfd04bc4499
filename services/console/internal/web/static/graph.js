// @ts-check
// A node's catalog, one container at a time: its classes first, each of which opens.

import { get, path, problem, region, setter } from './api.js';
import { h, patch, svg } from './dom.js';
import { boxHeight, boxWidth, layOut } from './layout.js';
import { edgesWithin, grow } from './tree.js';
import { card, count, empty, muted, number, search, status } from './widgets.js';

/** @typedef {import('./tree.js').Item} Item */
/** @typedef {import('./types.js').Graph} Graph */
/** @typedef {(item: Item) => void} Go */

const maxListed = 30;

/**
 * @param {import('./types.js').Visit} visit
 * @param {import('./types.js').FleetNode} node
 */
export function graphCard({ query, signal, session }, node) {
  const [trail, canvas, side] = [h('nav', { class: 'trail', 'aria-label': 'Containers' }), h('div', { class: 'canvas' }), h('aside', { 'aria-label': 'Details' })];
  /** @type {Graph} */
  let graph = { vertices: [], edges: [] };
  let tree = grow(graph, {});
  const set = setter(query, draw);
  const finder = search('Find a resource', null, draw);

  /** @type {Go} */
  const go = (item) => {
    finder.value = '';
    set({ at: item.id || 'top' });
    /** @type {HTMLElement | null} */ (canvas.querySelector('[aria-pressed=true]') ?? canvas.querySelector('button'))?.focus();
  };

  function draw() {
    let chosen = tree.byID.get(query.get('at') ?? '') ?? tree.root;
    while (!query.has('at') && chosen.children.length === 1 && chosen.children[0].children.length) [chosen] = chosen.children;
    const container = chosen.children.length ? chosen : chosen.parent ?? chosen;
    const above = [];
    for (let item = /** @type {Item | undefined} */ (container); item; item = item.parent) above.unshift(item);
    patch(trail, above.map((item) => h('button', { type: 'button', class: 'link', onclick: () => go(item) }, nameOf(item))));
    patch(canvas, level(container, edgesWithin(container, tree.items, graph.edges), chosen, go));
    const text = finder.value.trim().toLowerCase();
    const found = tree.items.filter((item) => text && item.parent && item.id.toLowerCase().includes(text));
    side.replaceChildren(text ? links('Found', found, go) ?? empty('No resource fits.') : details(chosen, graph, tree.items, go));
    if (!text && chosen.index >= 0 && session.role === 'admin') side.append(parameters(node.name, chosen, signal));
  }

  const body = h('div', { class: 'graph', hidden: true }, h('div', {}, trail, canvas), side);
  const loader = region(signal, async (signal) => {
    const run = node.last_run ?? node.last_noop_run;
    graph = await get(path('nodes', node.name, 'graph'), {}, signal);
    // Without its last report, the graph only lacks its colours.
    const report = run && (await get(path('nodes', node.name, 'reports', run.run_id), { outcomes: true }, signal).catch(() => null));
    tree = grow(graph, report?.outcomes ?? {});
    body.hidden = false;
    draw();
    return null;
  });
  return card('Dependency graph', [h('span', { class: 'key' }, 'comes before'), h('span', { class: 'key refresh' }, 'refreshes'), finder], loader.element, body);
}

/** @param {Item} item */
const nameOf = (item) => (item.index < 0 ? item.label : item.id);

/**
 * @param {Item} container
 * @param {import('./types.js').Edge[]} edges
 * @param {Item} chosen
 * @param {Go} go
 */
function level(container, edges, chosen, go) {
  const { boxes, arrows, width, height } = layOut(edges);
  const placed = new Set(boxes.map((slot) => slot.box));
  const loose = container.children.filter((_, i) => !placed.has(i));
  const at = container.children.indexOf(chosen);
  const box = (/** @type {Item} */ item, place = '') => h('button', {
    type: 'button', class: item.children.length ? 'box opens' : 'box', 'data-key': item.id, 'data-state': item.outcome, title: nameOf(item),
    'aria-pressed': item.children.length ? undefined : item === chosen, style: `width: ${boxWidth}px; height: ${boxHeight}px; ${place}`, onclick: () => go(item),
  }, h('span', { class: 'kind' }, h('span', { class: 'clip' }, item.kind, item.size > 0 && ` · ${number(item.size)}`), item.outcome && status(item.outcome)), h('span', { class: 'clip' }, item.label));
  const head = svg('marker', { id: 'head', viewBox: '0 0 8 8', refX: 7, refY: 4, markerWidth: 7, markerHeight: 7, markerUnits: 'userSpaceOnUse', orient: 'auto' },
    svg('path', { d: 'M0 0L8 4L0 8z' }));
  return [
    boxes.length > 0 && h('div', { class: 'drawing', 'data-key': `linked ${container.id}`, style: `width: ${width}px; height: ${height}px` },
      svg('svg', { width, height, 'aria-hidden': true }, head, arrows.map(({ edge, path }) =>
        svg('path', { d: path, 'marker-end': 'url(#head)', class: `arrow${edge.refresh ? ' refresh' : ''}${edge.from === at || edge.to === at ? ' near' : ''}` }))),
      boxes.map((slot) => box(container.children[slot.box], `left: ${slot.x}px; top: ${slot.y - boxHeight / 2}px`))),
    boxes.length > 0 && loose.length > 0 && h('h3', {}, 'In no declared order'),
    h('div', { class: 'loose', 'data-key': `loose ${container.id}` }, loose.map((item) => box(item))),
  ];
}

/**
 * Lists an item's own relationships, wherever their other ends are.
 * @param {Item} item
 * @param {Graph} graph
 * @param {Item[]} items
 * @param {Go} go
 */
function details(item, { vertices, edges }, items, go) {
  const vertex = vertices[item.index];
  const before = (/** @type {boolean} */ refresh) => edges.filter((e) => e.to === item.index && Boolean(e.refresh) === refresh).map((e) => items[e.from]);
  const after = (/** @type {boolean} */ refresh) => edges.filter((e) => e.from === item.index && Boolean(e.refresh) === refresh).map((e) => items[e.to]);
  return h('div', {},
    h('h3', { class: 'mono subject' }, nameOf(item)),
    item.size > 0 && h('p', {}, muted(`Holds ${count(item.size, 'resource')}`)),
    vertex?.file && h('p', {}, muted(`${vertex.file}:${vertex.line}`)),
    item.outcome && h('p', {}, status(item.outcome), muted(' in the last run')),
    links('Comes after', before(false), go), links('Is refreshed by', before(true), go), links('Comes before', after(false), go), links('Refreshes', after(true), go));
}

/**
 * @param {string} title
 * @param {Item[]} items
 * @param {Go} go
 */
function links(title, items, go) {
  const distinct = [...new Set(items)];
  if (!distinct.length) return null;
  return h('div', {}, h('h3', {}, title), h('ul', {},
    distinct.slice(0, maxListed).map((item) => h('li', {}, h('button', { type: 'button', class: 'link mono', onclick: () => go(item) }, item.id))),
    distinct.length > maxListed && h('li', {}, muted(`and ${number(distinct.length - maxListed)} more`))));
}

/**
 * @param {string} node
 * @param {Item} item
 * @param {AbortSignal} signal
 */
function parameters(node, item, signal) {
  const element = h('div');
  get(path('nodes', node, 'parameters'), { type: item.kind, title: item.label }, signal).then(
    (/** @type {import('./types.js').Setting[]} */ all) => all.length && patch(element, h('h3', {}, 'Parameters'),
      h('dl', { class: 'mono' }, all.flatMap(({ name, value }) => [h('dt', { class: 'muted' }, name), h('dd', {}, value)]))),
    (error) => patch(element, problem(error)));
  return element;
}
