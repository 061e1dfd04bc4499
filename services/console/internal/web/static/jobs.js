// @ts-check
// The list of jobs, below the holds.

import { mayRun } from './action.js';
import { get, region, setter } from './api.js';
import { h } from './dom.js';
import { holdsCard } from './holds.js';
import { pauseButton } from './pause.js';
import { ago, card, heading, jobLink, muted, number, pager, status, table, tag } from './widgets.js';

/** @typedef {import('./types.js').Job} Job */

/** @param {import('./types.js').Visit} visit */
export function jobsPage(visit) {
  const { query, signal, session } = visit;
  const set = setter(query, () => list.refresh());
  const list = region(signal, async (request) => {
    /** @type {import('./types.js').Page<Job>} */
    const jobs = await get('/jobs', Object.fromEntries(query), request);
    return [
      table(jobs.rows, (job) => job.job_id, [
        ['Job', (job) => [jobLink(job.job_id), job.noop && tag('noop')]],
        ['State', (job) => [status(job.state), job.reason && h('div', { class: 'muted' }, job.reason)], 'wrap third'],
        ['Nodes', nodesOf, 'wrap wide'],
        ['Requested by', (job) => job.requested_by, 'muted'],
        ['When', (job) => ago(job.accepted), 'figure muted'],
      ], 'No run has been requested lately.'),
      pager(jobs, (offset) => set({ offset })),
    ];
  }, () => 2);
  return [
    heading('Jobs', null, mayRun(session) && pauseButton()),
    h('div', { class: 'stack' }, holdsCard(visit), card('Open jobs, then the newest', null, list.element)),
  ];
}

/** @param {Job} job */
function nodesOf(job) {
  if (job.comparison && !job.comparison.done) return muted('finding the nodes that have changed');
  return job.nodes.map((group) => h('div', { 'data-key': group.state },
    status(stateOf(job, group), false, `${number(group.count)} ${group.label}`), ' ',
    muted(group.first.join(', '), group.count > group.first.length && ', …')));
}

/**
 * Returns the state that gives a group its mark, so that changes which were only due do not look as if they were made.
 * @param {Job} job
 * @param {import('./types.js').NodeGroup} group
 */
export const stateOf = (job, group) => (job.noop && group.state === 'changed' ? 'would change' : group.state);
