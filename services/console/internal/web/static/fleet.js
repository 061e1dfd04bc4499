// @ts-check
// The fleet at a glance.

import { get, region, setter } from './api.js';
import { chartCard } from './chart.js';
import { h, patch } from './dom.js';
import { ago, card, heading, href, muted, nodeLink, nothing, number, pager, reportLink, runStatus, search, searchOnEnter, status, table } from './widgets.js';

/** @typedef {import('./types.js').FleetNode} FleetNode */

const tiles = [
  ['all', 'All nodes'], ['failed', 'Failed'], ['cached', 'Cached'], ['changed', 'Changed'], ['unchanged', 'Unchanged'],
  ['unreported', 'No real run'], ['running', 'Running'], ['offline', 'Offline'], ['disabled', 'Disabled'], ['held', 'Held'],
];
const orders = [['', 'Failures first'], ['name', 'By name'], ['newest', 'Newest run first'], ['oldest', 'Oldest run first']];

/** @param {import('./types.js').Visit} visit */
export function fleetPage({ query, signal }) {
  const set = setter(query, () => list.refresh());
  const totals = h('div', { class: 'tiles', role: 'group', 'aria-label': 'Show nodes by state' });
  /** @type {HTMLSelectElement} */
  const environment = h('select', { 'aria-label': 'Environment', onchange: () => set({ environment: environment.value }) });
  /** @type {HTMLSelectElement} */
  const order = h('select', { 'aria-label': 'Order', onchange: () => set({ sort: order.value }) }, options(orders, query.get('sort')));
  const list = region(signal, async (signal) => {
    /** @type {import('./types.js').NodeList} */
    const nodes = await get('/nodes', Object.fromEntries(query), signal);
    patch(totals, tiles.map(([state, label]) => h('button', {
      type: 'button', 'data-state': state, class: nodes.totals[state] ? '' : 'zero', 'aria-pressed': state === (query.get('state') ?? 'all'),
      onclick: () => set({ state: state !== 'all' && state !== query.get('state') && state }),
    }, state === 'all' ? h('span', {}, label) : status(state, false, label), h('b', {}, number(nodes.totals[state] ?? 0)))));
    patch(environment, options([['', 'All environments'], ...(nodes.environments ?? []).map((name) => [name, name])], query.get('environment')));
    return [
      table(nodes.rows, (n) => n.name, [
        ['Node', (n) => nodeLink(n.name)],
        ['Last run', (n) => lastRun(n, false)],
        ['Finished', (n) => ago(n.last_run?.finished), 'muted'],
        ['Last noop run', (n) => lastRun(n, true)],
        ['Agent', agentState],
        ['Environment', (n) => n.environment ?? nothing(), 'muted'],
        ['Version', (n) => n.version ?? nothing(), 'muted'],
      ], nodes.totals.all ? 'No node fits.' : 'No node has joined yet.'),
      pager(nodes, (offset) => set({ offset })),
      !nodes.total && query.has('q') && h('p', { class: 'notes' }, h('span', {}, 'A node that was purged keeps its history: ', nodeHistoryLink(query.get('q') ?? ''))),
    ];
    // A search by fact reads the facts of every node, which is too much to repeat.
  }, () => (query.has('fact') ? 0 : 5));
  const fact = searchOnEnter('Fact, as NAME=VALUE', query.get('fact'), (fact) => set({ fact }));
  return [
    heading('Fleet', null), totals, chartCard(signal),
    card('Nodes', [search('Search nodes', query.get('q'), (q) => set({ q })), fact, environment, order], list.element),
  ];
}

/** @param {string} name */
const nodeHistoryLink = (name) => h('a', { href: href('nodes', name.trim().toLowerCase()) }, `look for runs of ${name}`);

/**
 * @param {string[][]} all each with its value and its label
 * @param {string | null} chosen
 */
const options = (all, chosen) => all.map(([value, label]) => Object.assign(h('option', { 'data-key': value, selected: value === (chosen ?? '') }, label), { value }));

/**
 * @param {FleetNode} node
 * @param {boolean} noop
 */
export function lastRun(node, noop) {
  const run = noop ? node.last_noop_run : node.last_run;
  return run ? reportLink(node.name, run.run_id, runStatus(run, noop)) : nothing();
}

/** @param {FleetNode} node */
export function agentState(node) {
  if (node.states.includes('purged')) return status('purged');
  if (node.duplicate) return h('span', { class: 'clip' }, status('duplicate'), ' ', muted(node.duplicate));
  if (node.held) return h('a', { class: 'clip', href: href('jobs', node.held.job_id) }, status('held'), ' ', muted(node.held.reason));
  if (node.running) return status('running');
  if (node.disabled) return h('span', { class: 'clip' }, status('disabled'), ' ', muted(node.disabled));
  if (node.online) return muted(node.noop ? 'online, set to noop' : 'online');
  return h('span', {}, status('offline'), node.last_seen && muted(' seen ', ago(node.last_seen)));
}
