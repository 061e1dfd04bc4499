// @ts-check
// Holds, which keep a job's code from the nodes that it has not admitted, and their release.

import { confirmAction, mayRun } from './action.js';
import { get, post, region } from './api.js';
import { h } from './dom.js';
import { button, card, count, jobLink, muted, nodeLink, number, table } from './widgets.js';

/** @typedef {import('./types.js').Hold} Hold */
/** @typedef {import('./types.js').Visit} Visit */

/** How many of a hold's nodes the list names. */
const maxNamed = 5;

/**
 * Lists the holds, and shows nothing while there are none.
 * @param {Visit} visit
 */
export function holdsCard({ signal, session }) {
  const list = region(signal, async (request) => {
    /** @type {Hold[]} */
    const holds = await get('/holds', {}, request);
    return holds.length > 0 && card('Holds', muted('These nodes get no new catalog.'), table(holds, (hold) => hold.job_id, [
      ['Job', (hold) => jobLink(hold.job_id)],
      ['Nodes', heldNodes, 'wrap wide'],
      ['Since', (hold) => hold.reason, 'wrap wide'],
      ['', (hold) => mayRun(session) && releaseButton(hold, list.refresh), 'figure'],
    ], ''));
  }, () => 2);
  return list.element;
}

/** @param {Hold} hold */
function heldNodes(hold) {
  const named = (hold.nodes ?? []).slice(0, maxNamed);
  const others = hold.count - named.length;
  return h('span', { class: 'inline-list' }, named.map(nodeLink), others > 0 && muted(`and ${number(others)} more`));
}

/**
 * @param {Hold} hold
 * @param {() => void} released
 */
export const releaseButton = (hold, released) => button('Release…', () => askToRelease(hold, released));

/**
 * @param {Hold} hold
 * @param {() => void} released
 */
function askToRelease(hold, released) {
  const only = h('input', { name: 'nodes', placeholder: 'all of them', spellcheck: 'false', autocomplete: 'off' });
  const content = [
    h('p', {}, `The job holds ${count(hold.count, 'node')}, since ${hold.reason}. A node that is released gets the job's code at its next run.`),
    h('label', {}, 'Only these nodes, by name or pattern', only),
  ];
  confirmAction('Release the nodes', content, async () => {
    const nodes = only.value.match(/[^\s,]+/g) ?? undefined;
    /** @type {string[]} */
    const names = await post('/holds/release', { job_id: hold.job_id, nodes });
    if (names.length === 0) throw new Error('No such node is held.');
    released();
  });
}
