// @ts-check
// Alerts, open or lately cleared.

import { get, region, setter } from './api.js';
import { h } from './dom.js';
import { ago, card, choice, heading, muted, nodeLink, nothing, pager, reportLink, status, table } from './widgets.js';

/** @typedef {import('./types.js').Alert} Alert */

/** How many of the nodes of an alert about many are named. */
const maxNamed = 3;

/** @param {import('./types.js').Visit} visit */
export function alertsPage({ query, signal }) {
  const set = setter(query, () => list.refresh());
  const list = region(signal, async (signal) => {
    const cleared = query.has('cleared');
    /** @type {import('./types.js').AlertList} */
    const alerts = await get('/alerts', Object.fromEntries(query), signal);
    return [
      ...(alerts.rules_errors ?? []).map((error) => h('pre', { class: 'problem' }, `The rules file is refused, and the rules from before are in force.\n${error}`)),
      alertTable(alerts.rows, cleared), pager(alerts, (offset) => set({ offset })),
    ];
  }, () => 5);
  const state = choice('State', [['', 'Open'], ['day', 'Cleared in the last day']], query.get('cleared'), (cleared) => set({ cleared }));
  return [heading('Alerts', null), card('Newest first', state, list.element)];
}

/**
 * @param {Alert[]} alerts
 * @param {boolean} cleared
 */
export const alertTable = (alerts, cleared) => table(alerts, (alert) => alert.alert_id, [
  ['Rule', (alert) => status(cleared ? 'unchanged' : 'failed', false, alert.rule)],
  ['Node', nodesOf],
  ['Message', (alert) => [alert.message, alert.reason && h('div', { class: 'muted' }, alert.reason)], 'wrap wide'],
  ['Run', (alert) => (alert.node && alert.run_id ? reportLink(alert.node, alert.run_id) : nothing())],
  [cleared ? 'Cleared' : 'Raised', (alert) => ago(alert.cleared ?? alert.raised), 'figure muted'],
], cleared ? 'No alert was cleared in the last day.' : 'No alert is open.');

/** @param {Alert} alert */
function nodesOf(alert) {
  const nodes = alert.node ? [alert.node] : alert.nodes ?? [];
  return [...nodes.slice(0, maxNamed).map((node) => h('div', {}, nodeLink(node))), nodes.length > maxNamed && muted('and others')];
}
