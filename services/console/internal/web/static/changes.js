// @ts-check
// Where resources changed or failed, across the fleet.

import { address, get, region, setter } from './api.js';
import { h } from './dom.js';
import { ago, card, choice, empty, heading, muted, nodeLink, number, pager, realOrNoop, reportLink, searchOnEnter, status } from './widgets.js';

/** @typedef {import('./types.js').ResourceChange} ResourceChange */

/** @param {import('./types.js').Visit} visit */
export function changesPage({ query, signal }) {
  const set = setter(query, () => list.refresh());
  const list = region(signal, async (request) => {
    /** @type {import('./types.js').Page<ResourceChange> & {has_older?: boolean}} */
    const changes = await get('/changes', Object.fromEntries(query), request);
    return [
      changeList(changes.rows, 'The history has no such change.'),
      pager(changes, (offset) => set({ offset })),
      changes.has_older && h('p', { class: 'notes' }, `These are the latest ${number(changes.total)}. Narrow the search to see older ones.`),
    ];
  });
  return [
    heading('Changes', 'Where a resource changed or failed, across the fleet.'),
    card('Newest first', [
      searchOnEnter('Resource, as Type[title]', query.get('resource'), (resource) => set({ resource })),
      searchOnEnter('Nodes, by name or pattern', query.get('nodes'), (nodes) => set({ nodes })),
      choice('Outcome', [['', 'All'], ['changed', 'Changed'], ['failed', 'Failed']], query.get('show'), (show) => set({ show })),
      realOrNoop(query.get('noop'), (noop) => set({ noop })),
    ], list.element),
  ];
}

/**
 * Links to the changes of one resource on all nodes.
 * @param {string} resource
 * @param {boolean} noop
 */
export const fleetLink = (resource, noop) =>
  h('a', { href: address('#/changes', { resource, noop: noop && 'noop' }), 'aria-label': `${resource} across the fleet` }, 'Across the fleet');

/**
 * @param {ResourceChange[]} changes
 * @param {string} ifEmpty
 */
export function changeList(changes, ifEmpty) {
  if (changes.length === 0) return empty(ifEmpty);
  return h('ul', { class: 'feed' }, changes.map((change) => h('li', { 'data-key': change.run_id + change.ref },
    reportLink(change.node, change.run_id, status(change.label)),
    h('div', {}, h('div', { class: 'mono' }, change.ref), h('div', { class: 'muted message' }, change.message)),
    h('div', { class: 'origin' }, nodeLink(change.node), muted(ago(change.time))))));
}
