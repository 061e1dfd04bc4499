// @ts-check
// A node's catalog, one container at a time: its classes first, each of which opens.

import { get, path, problem, region, setter } from './api.js';
import { h, patch, svg } from './dom.js';
import { boxHeight, boxWidth, layOut } from './layout.js';
import { edgesWithin, grow } from './tree.js';
import { abridged, card, count, empty, moment, muted, number, reportLink, search, status } from './widgets.js';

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
  let graph = { vertices: [], edges: [], environment: '', outcomes: {} };
  let tree = grow(graph, {});
  let shown = tree.root;
  const set = setter(query, draw);
  const finder = search('Find a resource', null, draw);

  /** @type {Go} */
  const go = (item) => {
    finder.value = '';
    // Each container gets its own entry in the browser's history, so that Back goes to the one before.
    if (containerOf(item) !== shown) history.pushState(null, '', location.hash);
    set({ at: item.id || 'top' });
    /** @type {HTMLElement | null} */ (canvas.querySelector('[aria-pressed=true]') ?? canvas.querySelector('button'))?.focus();
  };

  function draw() {
    let chosen = tree.byID.get(query.get('at') ?? '') ?? tree.root;
    while (!query.has('at') && chosen.children.length === 1 && chosen.children[0].children.length) [chosen] = chosen.children;
    const container = containerOf(chosen);
    shown = container;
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
    graph = await get(path('nodes', node.name, 'graph'), {}, signal);
    tree = grow(graph, graph.outcomes);
    body.hidden = false;
    draw();
    return caption(graph);
  });
  return card('Dependency graph', [h('span', { class: 'key' }, 'comes before'), h('span', { class: 'key refresh' }, 'refreshes'), finder], loader.element, body);
}

/**
 * Returns the container whose level shows an item: itself, if it holds anything.
 * @param {Item} item
 */
const containerOf = (item) => (item.children.length ? item : item.parent ?? item);

/**
 * Says which catalog the graph shows, and which run its colours come from.
 * @param {Graph} graph
 */
function caption({ compiled, environment, run, run_without_catalog: stale, problem: reason }) {
  const link = (/** @type {import('./types.js').PastRun} */ r, /** @type {string} */ label) => reportLink(r.node, r.run_id, label);
  let colours = h('span', {}, 'No recent run has reported on it, so it has no colours.');
  if (reason) colours = h('span', {}, `It has no colours, since ${reason}.`);
  else if (run?.noop) colours = h('span', {}, 'It was for ', link(run, 'a noop run'), ', so the colours show what would change.');
  else if (run) colours = h('span', {}, 'The colours show what ', link(run, `the run of ${moment(run.finished)}`), ' did with it.');
  return h('div', { class: 'caption' },
    stale && h('p', { class: 'caution' }, h('span', {}, link(stale, stale.noop ? 'The last noop run' : 'The last run'), ' got no new catalog, so this is an earlier one.')),
    h('p', { class: 'muted' }, `This is the last catalog that compiled, in ${environment}`, compiled && ` on ${moment(compiled)}`, '. ', colours));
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
  }, h('span', { class: 'kind' }, h('span', { class: 'clip' }, item.kind, item.size > 0 && ` · ${number(item.size)}`), item.outcome && status(item.outcome)), abridged(item.label));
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
 * Lists an item's own relationships, wherever their other ends are, and then those of its containers, which hold for it too.
 * @param {Item} item
 * @param {Graph} graph
 * @param {Item[]} items
 * @param {Go} go
 */
function details(item, { vertices, edges, run }, items, go) {
  const vertex = vertices[item.index];
  // A set's loop also visits what is added on the way, so this finds the containers of containers too.
  const containers = new Set(vertex?.containers);
  for (const index of containers) for (const outer of vertices[index].containers ?? []) containers.add(outer);
  containers.delete(item.index);
  const inherited = [...containers].map((index) => {
    const lists = relationships(index, edges, items, go);
    return lists.some(Boolean) && h('section', { class: 'inherited' }, h('h3', {}, `Inherited from ${items[index].id}`), lists);
  });
  return h('div', {},
    h('h3', { class: 'mono subject' }, nameOf(item)),
    item.size > 0 && h('p', {}, muted(`Holds ${count(item.size, 'resource')}`)),
    vertex?.file && h('p', {}, muted(`${vertex.file}:${vertex.line}`)),
    item.outcome && h('p', {}, status(item.outcome), muted(run?.noop ? ' in the noop run' : ' in that run')),
    relationships(item.index, edges, items, go), inherited);
}

/**
 * @param {number} index of a vertex
 * @param {import('./types.js').Edge[]} edges
 * @param {Item[]} items
 * @param {Go} go
 */
function relationships(index, edges, items, go) {
  const before = (/** @type {boolean} */ refresh) => edges.filter((e) => e.to === index && Boolean(e.refresh) === refresh).map((e) => items[e.from]);
  const after = (/** @type {boolean} */ refresh) => edges.filter((e) => e.from === index && Boolean(e.refresh) === refresh).map((e) => items[e.to]);
  return [links('Comes after', before(false), go), links('Is refreshed by', before(true), go), links('Comes before', after(false), go), links('Refreshes', after(true), go)];
}

/**
 * @param {string} title
 * @param {Item[]} items
 * @param {Go} go
 */
function links(title, items, go) {
  const distinct = [...new Set(items)];
  if (!distinct.length) return null;
  const entry = (/** @type {Item} */ item) => h('li', {}, h('button', { type: 'button', class: 'link mono', onclick: () => go(item) }, item.id));
  const rest = distinct.slice(maxListed);
  const open = () => {
    const entries = rest.map(entry);
    more.replaceWith(...entries);
    entries[0].querySelector('button')?.focus();
  };
  /** @type {HTMLElement} */
  const more = h('li', {}, h('button', { type: 'button', class: 'link', onclick: open }, `and ${number(rest.length)} more`));
  return h('div', {}, h('h3', {}, title), h('ul', {}, distinct.slice(0, maxListed).map(entry), rest.length > 0 && more));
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
