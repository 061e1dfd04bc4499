// @ts-check
// Runs as they happen. The server sends a whole picture of them, a few times a second at most.

import { address, problem } from './api.js';
import { changeList } from './changes.js';
import { h, patch } from './dom.js';
import { ago, bar, card, count, duration, heading, muted, nodeLink, number, outcomes, pager, reportLink, runStatus, status, table, tag } from './widgets.js';

/** @typedef {import('./types.js').Picture} Picture */
/** @typedef {import('./types.js').PastRun} PastRun */

/** @param {import('./types.js').Visit} visit */
export function livePage({ signal }) {
  const runs = board(signal, '/live', new URLSearchParams(), () => {}, () => {});
  return [heading('Live', null), runs.trouble, runs.element];
}

/**
 * Follows all runs, or those of one job.
 * @param {AbortSignal} left
 * @param {string} route
 * @param {URLSearchParams} query is sent with each connection
 * @param {(changes: import('./api.js').Parameters) => void} set changes the query
 * @param {(picture: Picture) => void} drawn
 */
export function board(left, route, query, set, drawn) {
  const [link, running, finished, changes] = [h('span', { role: 'status' }), h('div'), h('div'), h('div')];
  const trouble = h('div');
  const runningCard = card('Running', link, running);
  const reconnect = listen(left, () => address(`/api${route}`, Object.fromEntries(query)), (picture) => {
    patch(link, picture ? status('running', false, `${number(picture.count)} under way`) : status('offline', false, 'reconnecting'));
    const reason = picture ? picture.problem : 'its connection to the console has broken';
    patch(trouble, reason && problem(`This page may be out of date, since ${reason}`));
    if (!picture) return;
    runningCard.hidden = picture.count === 0 && picture.job !== undefined && picture.job.state !== 'running';
    const unlisted = picture.count - picture.running.length;
    patch(running, runningTable(picture), unlisted > 0 && h('footer', { class: 'pager' }, `and ${count(unlisted, 'more run')}`));
    patch(finished, finishedTable(picture.finished.rows), pager(picture.finished, (offset) => set({ offset })));
    patch(changes, changeList(picture.changes, picture.job ? 'No run has reported a change or a failure.' : 'No resource has changed or failed in the last hour.'),
      picture.has_more_changes && h('p', { class: 'notes' }, "There are more. Each run's report has all of its own."));
    drawn(picture);
  });
  const element = h('div', { class: 'page' }, runningCard, card('Finished', null, finished), card('Changes', null, changes));
  return { element, trouble, reconnect };
}

/**
 * Holds a stream open while the tab is in view: a browser has only a few connections for all its tabs.
 * @param {AbortSignal} left
 * @param {() => string} url
 * @param {(picture?: Picture) => void} heard is given nothing when the stream breaks
 * @returns {() => void} which opens the stream anew
 */
function listen(left, url, heard) {
  /** @type {EventSource | undefined} */
  let source;
  function connect() {
    source?.close();
    if (left.aborted || document.hidden) return;
    source = new EventSource(url());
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
  return connect;
}

/** @param {Picture} picture */
const runningTable = (picture) => table(picture.running, (run) => run.node, [
  ['Node', (run) => [nodeLink(run.node), run.noop && tag('noop')], 'fifth'],
  ['Progress', (run) => bar(outcomes(run.counts, run.noop).reverse(), run.planned, `Progress of ${run.node}`), 'fifth'],
  ['Resources', (run) => number(run.counts.total) + (run.planned ? ` of ${number(Math.max(run.planned, run.counts.total))}` : ''), 'figure muted tenth'],
  ['Now at', (run) => [run.run_id ? h('span', { class: 'mono' }, run.doing) : muted('No progress has been heard.'), run.output && h('div', { class: 'mono muted' }, run.output)], 'wrap wide'],
], 'Nothing is running. Runs appear here as they start.');

/** @param {PastRun[]} runs */
const finishedTable = (runs) => table(runs, (run) => run.node + run.run_id, [
  ['Node', (run) => [nodeLink(run.node), run.noop && tag('noop')]],
  ['Report', (run) => reportLink(run.node, run.run_id, runStatus(run, run.noop))],
  ['Resources', (run) => run.summary, 'muted wrap wide'],
  ['Took', (run) => duration(run.seconds), 'figure muted'],
  ['When', (run) => ago(run.finished), 'figure muted'],
], 'No run has finished yet.');
