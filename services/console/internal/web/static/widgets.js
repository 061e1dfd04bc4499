// @ts-check
// The small parts that pages share.

import { path } from './api.js';
import { h } from './dom.js';

/** @typedef {import('./dom.js').Child} Child */

/** @param {number} n */
export const number = (n) => n.toLocaleString('en');

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

/** @param {string} time */
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });

/** @param {string | undefined} time */
export function ago(time) {
  if (!time) return nothing();
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  let text = `${Math.floor(minutes / 1440)} days ago`;
  if (minutes < 1) text = 'just now';
  else if (minutes < 60) text = `${minutes} min ago`;
  else if (minutes < 48 * 60) text = `${Math.floor(minutes / 60)} h ago`;
  return h('time', { datetime: time, title: moment(time) }, text);
}

export const nothing = () => h('span', { class: 'faint' }, '–');

/** @param {Child[]} text */
export const muted = (...text) => h('span', { class: 'muted' }, ...text);

/** @param {Child[]} text */
export const empty = (...text) => h('p', { class: 'empty' }, ...text);

/** @param {string} text */
export const tag = (text) => h('span', { class: 'tag' }, text);

/**
 * A state as a word, after a mark whose colour and shape both tell it.
 * @param {string} state
 */
export const status = (state, noop = false, label = state) =>
  noop && state === 'changed' ? h('span', { class: 'status', 'data-state': 'would change' }, 'would change') : h('span', { class: 'status', 'data-state': state }, label);

/**
 * A run on a cached catalog says nothing of the present code, so that is shown in place of a good status.
 * A run that tags have limited says nothing of the other resources, so that is added.
 * @param {{status: string, cached?: boolean, partial?: boolean}} run
 * @param {boolean} [noop]
 */
export function runStatus(run, noop) {
  const shown = status(run.cached && run.status !== 'failed' ? 'cached' : run.status, noop);
  if (run.partial) shown.append(', limited by tags');
  return shown;
}

/** @param {string[]} parts */
export const href = (...parts) => `#${path(...parts)}`;

/** @param {string} node */
export const nodeLink = (node) => h('a', { href: href('nodes', node), class: 'name' }, node);

/** @param {string} job */
export const jobLink = (job) => h('a', { href: href('jobs', job), class: 'mono' }, job.slice(0, 8));

/**
 * A text that loses its middle if it does not fit, since paths and names differ most at their ends.
 * @param {string} text
 */
export function abridged(text) {
  const tailLength = 14;
  const characters = [...text];
  return h('span', { class: 'abridged' }, h('span', { class: 'clip' }, characters.slice(0, -tailLength).join('')), h('span', {}, characters.slice(-tailLength).join('')));
}

/**
 * @param {string} node
 * @param {string} run
 * @param {Child} [label]
 */
export const reportLink = (node, run, label) => h('a', { href: href('nodes', node, 'reports', run), class: label ? '' : 'mono' }, label ?? run.slice(0, 8));

/**
 * @param {string} title
 * @param {Child} about
 * @param {Child[]} actions
 */
export function heading(title, about, ...actions) {
  document.title = `${title} · Bunraku`;
  return h('div', { class: 'heading' }, h('div', {}, h('h1', {}, title), h('div', { class: 'about' }, about)), h('div', { class: 'controls' }, ...actions));
}

/**
 * @param {string} title
 * @param {Child} controls
 * @param {Child[]} content
 */
export const card = (title, controls, ...content) =>
  h('section', { class: 'card', 'aria-label': title }, h('header', {}, h('h2', {}, title), h('div', { class: 'controls' }, controls)), ...content);

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => string} key
 * @param {[string, (row: T) => Child, string?][]} columns each with its heading, its cell and a class
 * @param {string} ifEmpty
 */
export function table(rows, key, columns, ifEmpty) {
  if (!rows.length) return empty(ifEmpty);
  const head = h('tr', {}, columns.map(([title, , kind]) => h('th', { scope: 'col', class: kind }, title)));
  const body = rows.map((row) => h('tr', { 'data-key': key(row) }, columns.map(([title, cell, kind]) => h('td', { class: kind, 'data-title': title }, cell(row)))));
  return h('div', { class: 'scroll' }, h('table', {}, h('thead', {}, head), h('tbody', {}, body)));
}

/**
 * A button that stays in the tab order when it can do nothing, so that focus is not lost at a list's end.
 * @param {string} label
 * @param {() => unknown} act
 */
export const button = (label, act, enabled = true) => h('button', { type: 'button', 'aria-disabled': !enabled, onclick: () => enabled && act() }, label);

/**
 * @param {import('./types.js').Page<unknown>} page
 * @param {(offset: number) => void} turn
 */
export function pager({ total, offset, size, rows }, turn) {
  if (total <= size) return null;
  return h('footer', { class: 'pager' },
    h('span', { role: 'status' }, `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`),
    button('Previous', () => turn(offset - size), offset > 0),
    button('Next', () => turn(offset + size), offset + size < total));
}

/**
 * @param {string} label
 * @param {string | null} value
 * @param {(text: string) => void} changed
 */
export function search(label, value, changed) {
  let timer = 0;
  const input = h('input', { type: 'search', 'aria-label': label, placeholder: label, value: value ?? '', spellcheck: 'false', autocomplete: 'off' });
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && changed(input.value), 120);
  };
  return input;
}

/**
 * A search box for what is costly to answer, or means nothing until it is complete.
 * @param {string} label
 * @param {string | null} value
 * @param {(text: string) => void} changed is called on Enter, on leaving the box, and when it is emptied
 */
export function searchOnEnter(label, value, changed) {
  const input = search(label, value, (text) => text === '' && changed(text));
  input.onchange = () => changed(input.value);
  return input;
}

/**
 * A row of buttons, of which one is pressed.
 * @param {string} label
 * @param {[string, string][]} options each with its value and its label
 * @param {string | null} value
 * @param {(value: string) => void} changed
 */
export function choice(label, options, value, changed) {
  const buttons = options.map(([option, text]) => h('button', {
    type: 'button', 'aria-pressed': option === (value ?? ''),
    onclick: (/** @type {Event} */ event) => {
      for (const other of buttons) other.setAttribute('aria-pressed', String(other === event.currentTarget));
      changed(option);
    },
  }, text));
  return h('div', { class: 'choice', role: 'group', 'aria-label': label }, buttons);
}

/**
 * @param {string | null} value
 * @param {(value: string) => void} changed
 */
export const realOrNoop = (value, changed) => choice('Kind of run', [['', 'Real'], ['noop', 'Noop']], value, changed);

/**
 * A bar of parts in the colours of their states.
 * @param {[string, number][]} parts
 * @param {number} whole
 * @param {string} label
 */
export function bar(parts, whole, label) {
  const done = parts.reduce((sum, [, n]) => sum + n, 0);
  const all = Math.max(whole, done, 1);
  return h('div', { class: 'bar', role: 'progressbar', 'aria-label': label, 'aria-valuenow': done, 'aria-valuemax': all },
    parts.map(([state, n]) => n > 0 && h('i', { 'data-state': state, 'data-key': state, style: `width: ${(100 * n) / all}%` })));
}

/**
 * Returns the parts of a run's bar. Those of a noop run do not look like changes that were made.
 * @param {import('./types.js').Counts} counts
 * @param {boolean} [noop]
 * @returns {[string, number][]}
 */
export const outcomes = (counts, noop) => [
  ['failed', counts.failed],
  [noop ? 'would change' : 'changed', counts.changed],
  [noop ? 'would refresh' : 'refreshed', counts.refreshed],
  ['skipped', counts.skipped],
  ['unchanged', counts.unchanged],
];

/**
 * Opens a modal dialog, which gives the focus back when it closes.
 * @param {string} title
 * @param {Child[]} content
 */
export function dialog(title, ...content) {
  /** @type {HTMLDialogElement} */
  const element = h('dialog', { 'aria-label': title, onclose: () => element.remove() }, h('h2', {}, title), ...content);
  document.querySelector('main')?.append(element);
  element.showModal();
  return element;
}
