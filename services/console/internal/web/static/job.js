// @ts-check
// One job. The server sends all that the page shows, so the page is the same whenever it is opened.

import { mayRun } from './action.js';
import { get, path, post, problem, region, setter } from './api.js';
import { h, patch } from './dom.js';
import { releaseButton } from './holds.js';
import { stateOf } from './jobs.js';
import { board } from './live.js';
import { describeOptions } from './plan.js';
import { ago, bar, button, card, count, empty, heading, moment, nodeLink, number, status, tag } from './widgets.js';

/** @typedef {import('./types.js').JobView} JobView */
/** @typedef {import('./types.js').Visit} Visit */

/** @param {Visit} visit */
export function jobPage(visit) {
  const [id] = visit.args;
  const about = h('div', { class: 'about', role: 'status' });
  const actions = h('div');
  const content = h('div', { class: 'page' });
  const finder = region(visit.signal, async (request) => {
    /** @type {{job_id: string}} */
    const found = await get(path('jobs', id), {}, request);
    content.append(...follow(visit, found.job_id, about, actions));
    return null;
  }, (error) => (error && !error.isRefusal ? 2 : 0));
  return [heading(`Job ${id.slice(0, 8)}`, about, actions), h('div', {}, finder.element, content)];
}

/**
 * Keeps the heading up to date, and returns the rest of the page.
 * @param {Visit} visit
 * @param {string} id the whole ID
 * @param {HTMLElement} about
 * @param {HTMLElement} actions
 */
function follow({ query, signal, session }, id, about, actions) {
  // No frame from the server touches this element, so an error stays in it until the next try.
  const cancelError = h('div');
  const nodes = h('div');
  const set = setter(query, () => runs.reconnect());
  const runs = board(signal, path('jobs', id, 'live'), query, set, ({ job }) => {
    if (!job) return;
    patch(about, facts(job));
    patch(actions, job.state === 'running' && mayRun(session) && button('Cancel the job', cancel, !job.reason));
    patch(nodes, progress(job, (state) => set({ all: state, offset: query.get('offset') })), notes(job, session, runs.reconnect));
  });

  async function cancel() {
    patch(cancelError);
    try {
      await post(path('jobs', id, 'cancel'));
      runs.reconnect();
    } catch (error) {
      const reason = error instanceof Error ? error.message : String(error);
      patch(cancelError, problem(`Cancelling failed, so the job may still be going on: ${reason}`));
    }
  }

  return [cancelError, runs.trouble, card('Nodes', null, nodes), runs.element];
}

/** @param {JobView} job */
const facts = (job) => [
  status(job.state),
  job.noop && tag('noop'),
  h('span', {}, `requested by ${job.requested_by}, `, ago(job.accepted)),
  job.reason && h('span', {}, job.reason),
];

/**
 * @param {JobView} job
 * @param {(state: string) => void} showAll
 */
function progress(job, showAll) {
  if (job.comparison && !job.comparison.done) return empty(`Finding which of ${count(job.comparison.nodes, 'node')} have changed.`);
  if (job.nodes.length === 0) return empty('No node had to run.');
  const total = job.nodes.reduce((sum, group) => sum + group.count, 0);
  const settled = job.nodes.filter((group) => group.settled);
  return h('div', { class: 'padded' },
    bar(settled.map((group) => [stateOf(job, group), group.count]), total, `Progress of ${count(total, 'node')}`),
    h('dl', { class: 'states' }, job.nodes.map((group) => {
      const others = group.count - group.first.length;
      return h('div', { 'data-key': group.state },
        h('dt', {}, status(stateOf(job, group), false, group.label), h('b', {}, number(group.count))),
        h('dd', {}, group.first.map(nodeLink),
          others > 0 && h('button', { type: 'button', class: 'link', onclick: () => showAll(group.state) }, `and ${number(others)} more`)));
    })));
}

/**
 * @param {JobView} job
 * @param {import('./types.js').Session} session
 * @param {() => void} released
 */
function notes(job, session, released) {
  const options = describeOptions(job.request);
  const { hold } = job;
  const lines = [
    job.canaries && h('p', {}, `Canaries: ${job.canaries.join(', ')}.`),
    options.length > 0 && h('p', {}, options.join(' ')),
    job.nodes.some((group) => group.state === 'waiting') && h('p', {}, `Nodes may begin until ${moment(job.expires)}.`),
    job.offline && h('p', { class: 'caution' }, `Went offline in the run, and run again if they come back in time: ${job.offline.join(', ')}.`),
    job.nodes.some((group) => group.state === 'lost') && h('p', { class: 'caution' },
      'A run that never finished may have made more changes than those that it sent, which are listed below.'),
    hold && h('p', { class: 'caution' },
      h('span', {}, `The job keeps its code from ${count(hold.count, 'node')}, since ${hold.reason}.`),
      mayRun(session) && releaseButton(hold, released)),
  ].filter((line) => line instanceof Node);
  return lines.length > 0 && h('footer', { class: 'notes' }, lines);
}
