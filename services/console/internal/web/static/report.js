// @ts-check
// The report of one run.

import { address, get, path, region, setter } from './api.js';
import { fleetLink } from './changes.js';
import { h, patch } from './dom.js';
import { card, choice, count, duration, empty, heading, href, moment, muted, nodeLink, number, pager, search, status, table, tag } from './widgets.js';

/** @typedef {import('./types.js').Report} Report */

/** The most lines of one diff that each get an element. */
const maxColoured = 400;
/** How often a report that is not found is asked for. A run is announced a moment before its report can be read. */
const maxTries = 10;

/** @param {import('./types.js').Visit} visit */
export function reportPage({ args: [node, run], query, signal }) {
  const set = setter(query, () => resources.refresh());
  const [about, head, logs] = [h('div', { class: 'about' }), h('div', { class: 'page' }), h('div')];
  const logCard = card('Log', search('Search the log', query.get('log'), (log) => set({ log, logs: 0, offset: query.get('offset') })), logs);
  logCard.hidden = true;
  let tries = 0;
  const resources = region(signal, async (signal) => {
    /** @type {Report} */
    const report = await get(path('nodes', node, 'reports', run), Object.fromEntries(query), signal);
    patch(about, nodeLink(node), facts(report));
    patch(head, report.error && h('pre', { class: 'problem' }, report.error.message), h('div', { class: 'tiles' }, report.totals.map(
      ({ label, count: n }) => h('div', { 'data-state': label, class: n ? '' : 'zero' }, status(label), h('b', {}, number(n))))));
    logCard.hidden = !report.has_logs;
    patch(logs, logTable(report.logs.rows), pager(report.logs, (at) => set({ logs: at, offset: query.get('offset') })));
    if (!report.resources.total) return empty(query.has('q') || query.has('show') ? 'No resource fits.' : 'No resource changed or failed.');
    return [h('div', {}, report.resources.rows.map((resource) => resourceEntry(resource, report.noop))), pager(report.resources, (offset) => set({ offset }))];
  }, (error) => (error && ++tries < maxTries ? 2 : 0));
  return [
    heading(`Run ${run.slice(0, 8)}`, about, h('a', { class: 'button', href: address(href('nodes', node, 'backups'), { run }) }, 'Backups of this run')), head,
    card('Resources', [
      search('Search resources', query.get('q'), (q) => set({ q })),
      choice('Outcome', [['', 'Eventful'], ['failed', 'Failed'], ['changed', 'Changed'], ['all', 'All']], query.get('show'), (show) => set({ show })),
    ], resources.element), logCard,
  ];
}

/** @param {Report} report */
const facts = (report) => [
  status(report.status, report.noop), report.noop && tag('noop'), report.cached && tag('cached catalog'), report.halted && tag('halted by drift'),
  h('span', {}, moment(report.started)), h('span', {}, `${count(report.counts.total, 'resource')} in ${duration(report.seconds)}: ${report.summary}`),
  h('span', {}, `Environment ${report.environment}`), report.job_id && h('a', { href: href('jobs', report.job_id) }, `Job ${report.job_id.slice(0, 8)}`),
];

/**
 * @param {import('./types.js').Resource} resource
 * @param {boolean} isNoopRun
 */
function resourceEntry(resource, isNoopRun) {
  const ref = `${resource.type}[${resource.title}]`;
  const place = [resource.containers?.at(-1), resource.file && `${resource.file}:${resource.line}`].filter(Boolean).join(' · ');
  return h('article', { class: 'resource', 'data-key': ref },
    status(resource.label),
    h('div', {},
      h('header', {}, h('h3', { class: 'mono' }, ref), fleetLink(ref, isNoopRun), muted(duration(resource.seconds))),
      place && h('p', { class: 'muted place' }, place),
      resource.message && h('p', {}, resource.message),
      (resource.changes ?? []).flatMap((change) => [
        h('p', {}, !change.message.startsWith(change.property) && muted(change.property, ': '), change.message, change.corrective && tag('corrective')),
        change.diff && diff(change.diff),
      ]),
      resource.output && h('pre', { class: 'output' }, resource.output)));
}

/** @param {string} text in the unified format */
function diff(text) {
  const lines = text.replace(/\n$/, '').split('\n');
  const firstHunk = lines.findIndex((line) => line.startsWith('@@'));
  const kind = (/** @type {string} */ line, /** @type {number} */ i) => (i < firstHunk ? 'hunk' : { '+': 'added', '-': 'removed', '@': 'hunk' }[line[0]]);
  return h('pre', { class: 'diff' }, lines.slice(0, maxColoured).map((line, i) => h('span', { class: kind(line, i) }, line, '\n')),
    lines.length > maxColoured && h('span', {}, lines.slice(maxColoured).join('\n')));
}

/** @param {import('./types.js').LogLine[]} lines */
const logTable = (lines) => table(lines, () => '', [
  ['Level', (line) => status(line.level), 'tenth'],
  ['Source', (line) => line.type && `${line.type}[${line.title}]`, 'mono muted wrap fifth'],
  ['Message', (line) => line.text, 'mono wrap'],
], 'No line fits.');
