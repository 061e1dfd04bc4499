// @ts-check
// One node: its history and facts here, with its graph and backups as further tabs.

import { alertTable } from './alerts.js';
import { address, get, path, region, setter } from './api.js';
import { backupsCard } from './backups.js';
import { h } from './dom.js';
import { agentState, lastRun } from './fleet.js';
import { graphCard } from './graph.js';
import { runButton } from './run.js';
import { ago, button, card, choice, duration, empty, heading, href, moment, number, pager, realOrNoop, reportLink, runStatus, search, table } from './widgets.js';

/** @typedef {import('./types.js').Visit} Visit */
/** @typedef {import('./types.js').FleetNode} FleetNode */

/** @type {[string, string, (visit: Visit, node: FleetNode) => Node][]} */
const tabs = [
  ['', 'History', historyCard], ['facts', 'Facts', factsCard], ['graph', 'Graph', graphCard],
  ['backups', 'Backups', (visit, node) => backupsCard(visit, node.name)],
];

/** @param {Visit} visit */
export function nodePage(visit) {
  const { args: [name, chosen], signal, session } = visit;
  const content = h('div');
  const run = runButton(session, 'Run this node…', name);
  // The button waits until the node is known to exist.
  if (run) run.hidden = true;
  const about = region(signal, async (signal) => {
    /** @type {FleetNode} */
    const node = await get(path('nodes', name), {}, signal);
    if (run) run.hidden = node.states.includes('purged');
    if (!content.firstChild) content.append(...tabs.filter(([tab]) => tab === chosen).map(([, , draw]) => draw(visit, node)));
    return h('div', { class: 'about' },
      node.last_run && h('span', {}, lastRun(node, false), ' ', ago(node.last_run.finished)),
      node.last_noop_run && h('span', {}, 'Last noop run: ', lastRun(node, true), ' ', ago(node.last_noop_run.finished)), h('span', {}, 'Agent ', agentState(node)),
      node.environment && h('span', {}, `Environment ${node.environment}`), node.version && h('span', {}, `Version ${node.version}`));
  }, (error) => (error?.isRefusal ? 0 : 5));
  const alerts = region(signal, async (signal) => {
    const open = await get('/alerts', { node: name }, signal);
    return open.total > 0 && card('Open alerts', null, alertTable(open.rows, false));
  }, () => 15);
  return [
    heading(name, about.element, run),
    h('nav', { class: 'tabs', 'aria-label': 'This node' }, tabs.map(([tab, label]) =>
      h('a', { href: tab ? href('nodes', name, tab) : href('nodes', name), 'aria-current': tab === chosen ? 'page' : undefined }, label))),
    h('div', { class: 'stack' }, !chosen && alerts.element, content),
  ];
}

/**
 * @param {Visit} visit
 * @param {FleetNode} node
 */
function historyCard({ query, signal }, node) {
  if (!node.last_run && node.last_noop_run) query.set('noop', 'noop');
  const set = setter(query, () => list.refresh());
  const list = region(signal, async (signal) => {
    /** @type {import('./types.js').RunList} */
    const { rows, older } = await get('/runs', { ...Object.fromEntries(query), node: node.name }, signal);
    return [
      table(rows, (run) => run.run_id, [
        ['Finished', (run) => reportLink(run.node, run.run_id, moment(run.finished))],
        ['Status', (run) => runStatus(run, run.noop)],
        ['What happened', (run) => run.summary, 'wrap wide'],
        ['Environment', (run) => run.environment, 'muted'],
        ['Resources', (run) => number(run.counts.total), 'figure muted'],
        ['Took', (run) => duration(run.seconds), 'figure muted'],
      ], 'The history has no such run.'),
      (older || query.has('before')) && h('footer', { class: 'pager' },
        button('Newest', () => set({}), query.has('before')), button('Older', () => set({ before: older }), Boolean(older))),
    ];
  }, () => 5);
  return card('History', [
    choice('Status', [['', 'All'], ['changed', 'Changed'], ['failed', 'Failed']], query.get('status'), (status) => set({ status })),
    realOrNoop(query.get('noop'), (noop) => set({ noop })),
  ], list.element);
}

/**
 * @param {Visit} visit
 * @param {FleetNode} node
 */
function factsCard({ query, signal, session }, node) {
  if (session.role !== 'admin') return card('Facts', null, empty('Facts can hold secrets, so only the role admin may read them.'));
  const set = setter(query, () => list.refresh());
  const list = region(signal, async (signal) => {
    /** @type {import('./types.js').Page<import('./types.js').Setting>} */
    const facts = await get(path('nodes', node.name, 'facts'), Object.fromEntries(query), signal);
    return [
      table(facts.rows, (fact) => fact.name, [['Fact', (fact) => fact.name, 'mono muted wrap third'], ['Value', factValue, 'mono wrap']], 'No fact fits.'),
      pager(facts, (offset) => set({ offset })),
    ];
  });
  return card('Facts', search('Search facts', query.get('q'), (q) => set({ q })), list.element);
}

/**
 * A fact's value, which leads to the nodes that have it too.
 * @param {import('./types.js').Setting} fact
 */
function factValue({ name, value, searchable }) {
  return searchable ? h('a', { href: address('#/', { fact: `${name}=${value}` }), title: 'Find the nodes with this value' }, value) : value;
}
