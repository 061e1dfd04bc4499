// @ts-check
// Runs as they happen. The server sends a whole picture of them, a few times a second at most.

import { address, get } from './api.js';
import { h, patch } from './dom.js';
import { ago, bar, card, count, duration, empty, heading, muted, nodeLink, number, outcomes, reportLink, runStatus, status, summary, table, tag } from './widgets.js';

/** @typedef {import('./types.js').Picture} Picture */
/** @typedef {import('./types.js').PastRun} PastRun */

const maxFinished = 20;

/** @param {import('./types.js').Visit} visit */
export const livePage = ({ signal }) => [heading('Live', null), board(signal, '')];

/**
 * Follows all runs, or those of one job.
 * @param {AbortSignal} left
 * @param {string} job
 */
export function board(left, job) {
  const [link, running, finished, changes] = [h('span', { role: 'status' }), h('div'), h('div'), h('div')];
  /** @type {PastRun[]} */
  let earlier = [];
  /** @type {Picture | undefined} */
  let picture;
  function draw() {
    if (!picture) return;
    const seen = new Set(picture.finished.map((run) => run.run_id));
    const unlisted = picture.count - picture.running.length;
    patch(running, runningTable(picture), unlisted > 0 && h('footer', { class: 'pager' }, `and ${count(unlisted, 'more run')}`));
    patch(finished, finishedTable([...picture.finished, ...earlier.filter((run) => !seen.has(run.run_id))].slice(0, maxFinished)));
    patch(changes, changeList(picture));
  }
  // The board starts with what is under way, and the history has what ended before that.
  Promise.all(['', 'noop'].map((noop) => get('/runs', { job, noop }, left))).then((lists) => {
    earlier = lists.flatMap((list) => list.rows).sort((a, b) => Date.parse(b.finished) - Date.parse(a.finished));
    draw();
  }, () => {});
  listen(left, job, (next) => {
    patch(link, next ? status('running', false, `${number(next.count)} under way`) : status('offline', false, 'reconnecting'));
    picture = next ?? picture;
    draw();
  });
  return h('div', { class: 'page' }, card('Running', link, running),
    h('div', { class: 'halves' }, card('Finished', null, finished), card('Changes as they come', null, changes)));
}

/**
 * Holds a stream open while the tab is in view: a browser has only a few connections for all its tabs.
 * @param {AbortSignal} left
 * @param {string} job
 * @param {(picture?: Picture) => void} heard is given nothing when the stream breaks
 */
function listen(left, job, heard) {
  /** @type {EventSource | undefined} */
  let source;
  function connect() {
    source?.close();
    if (left.aborted || document.hidden) return;
    source = new EventSource(address('/api/live', { job }));
    source.onmessage = (event) => heard(JSON.parse(event.data));
    source.onerror = () => {
      source?.close();
      heard();
      setTimeout(connect, 2000);
    };
  }
  document.addEventListener('visibilitychange', connect, { signal: left });
  left.addEventListener('abort', connect);
  connect();
}

/** @param {Picture} picture */
const runningTable = (picture) => table(picture.running, (run) => run.node, [
  ['Node', (run) => [nodeLink(run.node), run.noop && tag('noop')], 'fifth'],
  ['Progress', (run) => bar(outcomes(run.counts).reverse(), run.planned, `Progress of ${run.node}`), 'fifth'],
  ['Resources', (run) => number(run.counts.total) + (run.planned ? ` of ${number(Math.max(run.planned, run.counts.total))}` : ''), 'figure muted tenth'],
  ['Now at', (run) => [h('span', { class: 'mono' }, run.doing), run.output && h('span', { class: 'mono muted' }, '  ', run.output)], 'rest'],
], 'Nothing is running. Runs appear here as they start.');

/** @param {PastRun[]} runs */
const finishedTable = (runs) => table(runs, (run) => run.run_id, [
  ['Node', (run) => [nodeLink(run.node), run.noop && tag('noop')]],
  ['Report', (run) => reportLink(run.node, run.run_id, runStatus(run, run.noop))],
  ['Resources', (run) => summary(run.counts), 'muted rest'],
  ['Took', (run) => duration(run.seconds), 'figure muted'],
  ['When', (run) => ago(run.finished), 'figure muted'],
], 'No run has finished yet.');

/** @param {Picture} picture */
function changeList({ changes }) {
  if (!changes.length) return empty('No resource has changed since this page was opened.');
  return h('ul', { class: 'feed' }, changes.map((change) => h('li', { 'data-key': change.node + change.time },
    h('div', {}, status(change.outcome, change.noop), h('span', { class: 'mono clip' }, change.ref), muted(change.node)),
    h('div', { class: 'muted clip' }, change.message))));
}
