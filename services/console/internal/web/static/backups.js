// @ts-check
// What files held before runs replaced them.

import { call, get, path, problem, region, setter } from './api.js';
import { h, patch } from './dom.js';
import { ago, button, card, dialog, heading, moment, muted, nodeLink, nothing, pager, reportLink, search, table } from './widgets.js';

/** @typedef {import('./types.js').Backup} Backup */
/** @typedef {import('./types.js').Visit} Visit */

/** The size of the largest backup that is shown, and not only offered as a download. */
const maxShown = 512 * 1024;

/** @param {Visit} visit */
export const backupsPage = (visit) => [heading('Backups', 'What files held before a run replaced or removed them.'), backupsCard(visit, '')];

/**
 * @param {Visit} visit
 * @param {string} node or empty for all
 */
export function backupsCard({ query, signal, session }, node) {
  const set = setter(query, () => list.refresh());
  const list = region(signal, async (signal) => {
    /** @type {import('./types.js').Page<Backup> & {problem?: string}} */
    const backups = await get('/backups', { ...Object.fromEntries(query), node }, signal);
    return [
      backups.problem && problem(`Backups that stayed on their nodes may be missing, since ${backups.problem}`),
      table(backups.rows, (b) => b.node + b.run_id + b.path, [
        ['Path', (b) => b.path, 'mono wrap third'],
        ['Node', (b) => nodeLink(b.node)],
        ['Replaced', (b) => ago(b.time), 'muted'],
        ['By run', (b) => reportLink(b.node, b.run_id)],
        ['Size', (b) => (b.sha256 ? size(b.size) : nothing()), 'figure muted'],
        ['Content', (b) => content(b, session.role === 'admin'), 'wrap third'],
      ], 'The server knows of no such backup.'),
      pager(backups, (offset) => set({ offset })),
      h('p', { class: 'notes' }, h('span', {}, 'A backup stays on its node if the file held a secret, or not everyone could read it. There, ',
        h('code', {}, 'bunraku bucket list'), ' shows them all. A file with ', h('code', {}, 'backup => false'), ' has none, and that of a secret is not reported.')),
    ];
  });
  const title = query.has('run') ? `Backups of run ${query.get('run')?.slice(0, 8)}` : 'Newest first';
  return card(title, search('Search paths', query.get('q'), (q) => set({ q })), list.element);
}

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

/**
 * @param {Backup} backup
 * @param {boolean} mayRead
 */
function content(backup, mayRead) {
  const command = h('div', {}, h('code', {}, backup.command));
  if (backup.kept_on_node) return [muted(`Not on the server. On ${backup.node}, run:`), command];
  if (backup.command) return [muted(`No backup was reported. To see whether ${backup.node} has one, run there:`), command];
  if (backup.created) return muted('did not exist');
  if (backup.directory) return muted('a directory');
  if (backup.omitted || !backup.sha256) return muted(backup.omitted);
  if (backup.secret) return muted('secret');
  const digest = backup.sha256.slice(0, 12);
  if (!mayRead) return h('span', { class: 'mono muted', title: 'Only the role admin may read a backup' }, digest);
  return h('button', { type: 'button', class: 'link', 'aria-label': `View ${backup.path}`, onclick: () => view(backup) }, 'View');
}

/** @param {Backup} backup */
async function view(backup) {
  const route = path('nodes', backup.node, 'backups', backup.sha256 ?? '');
  const body = h('div');
  const download = h('a', { class: 'button', href: `/api${route}`, download: backup.path.split('/').at(-1) }, 'Download');
  const box = dialog(backup.path, h('p', { class: 'muted' }, `On ${backup.node}, until ${moment(backup.time)}`), body,
    h('footer', {}, download, button('Close', () => box.close())));
  box.classList.add('broad');
  try {
    const text = backup.size <= maxShown ? await (await call(route, {})).text() : null;
    if (text === null || text.includes('\0')) patch(body, h('p', {}, text === null ? 'It is too large to show here.' : 'It is not text.'));
    else patch(body, h('pre', { tabindex: 0, role: 'group', 'aria-label': 'Content' }, text));
  } catch (error) {
    patch(body, problem(error));
  }
}
