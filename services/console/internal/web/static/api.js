// @ts-check
// Talking to the server, and keeping a part of the page up to date with it.

import { h, patch } from './dom.js';

/** @typedef {Record<string, string | number | boolean | null | undefined>} Parameters */

/**
 * Joins a path and those parameters that have a value.
 * @param {string} path
 * @param {Parameters} parameters
 */
export function address(path, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))));
  return query ? `${path}?${query}` : path;
}

/**
 * Makes a path of parts that may hold any character.
 * @param {string[]} parts
 */
export const path = (...parts) => parts.map((part) => `/${encodeURIComponent(part)}`).join('');

/** An answer that is not a success. Asking again will not help if it is a refusal. */
export class RequestError extends Error {
  /**
   * @param {string} message
   * @param {number} status or 0 if there was no answer
   */
  constructor(message, status) {
    super(message);
    this.isRefusal = status >= 400 && status < 500;
  }
}

/** The name and role that this tab shows. The server refuses its requests once another tab has logged in as someone else. */
let shownAs = '';

/** @param {import('./types.js').Session} session */
export function showAs({ name, role }) {
  shownAs = name ? `${name} ${role}` : '';
}

/**
 * Returns the response, or throws the server's complaint.
 * @param {string} route
 * @param {RequestInit} options
 */
export async function call(route, options) {
  const response = await fetch(`/api${route}`, { ...options, headers: { ...options.headers, 'Bunraku-Shown-As': shownAs } }).catch((error) => {
    throw options.signal?.aborted ? error : new RequestError('the console cannot be reached', 0);
  });
  if (response.ok) return response;
  const isLogin = route === '/session' && options.method === 'POST';
  if ([401, 412].includes(response.status) && !isLogin) dispatchEvent(new Event('sessionchanged'));
  const body = await response.json().catch(() => ({}));
  throw new RequestError(body.error ?? `the console cannot be reached (status ${response.status})`, response.status);
}

/**
 * @param {string} route
 * @param {Parameters} [parameters]
 * @param {AbortSignal} [signal]
 */
export const get = async (route, parameters, signal) => (await call(address(route, parameters), { signal })).json();

/**
 * @param {string} route
 * @param {object} body
 */
export const post = async (route, body = {}, method = 'POST') =>
  (await call(route, { method, headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) })).json();

/** @param {unknown} error */
export function problem(error) {
  const text = error instanceof Error ? error.message : String(error);
  return h('p', { class: 'problem', role: 'alert' }, text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()));
}

/**
 * Makes a region that shows what draw returns: now, whenever it is refreshed, and
 * at intervals if any are given. After a failure it keeps what it had, under the reason.
 * @param {AbortSignal} left fires when the page is left
 * @param {(signal: AbortSignal) => Promise<import('./dom.js').Child>} draw
 * @param {(error?: RequestError) => number} seconds until the next refresh, or 0 for none
 */
export function region(left, draw, seconds = () => 0) {
  const trouble = h('div');
  const content = h('div', { class: 'region' });
  const element = h('div', { 'aria-busy': true }, trouble, content);
  let latest = new AbortController();
  let timer = 0;
  const tick = () => {
    if (document.hidden && !left.aborted) timer = setTimeout(tick, 500);
    else refresh();
  };
  async function refresh() {
    clearTimeout(timer);
    latest.abort();
    if (left.aborted) return;
    const { signal } = (latest = new AbortController());
    let failure;
    try {
      const drawn = await draw(signal);
      if (signal.aborted) return;
      patch(content, drawn);
      patch(trouble);
    } catch (error) {
      if (signal.aborted) return;
      patch(trouble, problem(error));
      if (error instanceof RequestError) failure = error;
    }
    element.removeAttribute('aria-busy');
    const wait = seconds(failure);
    if (wait) timer = setTimeout(tick, wait * 1000);
  }
  left.addEventListener('abort', () => latest.abort());
  queueMicrotask(refresh);
  return { element, refresh };
}

/**
 * Returns a function that changes a page's query, in the address bar too, and then calls back.
 * Any change but a turn of the page starts its list from the top.
 * @param {URLSearchParams} query
 * @param {() => void} changed
 * @returns {(changes: Parameters) => void}
 */
export const setter = (query, changed) => (changes) => {
  for (const [name, value] of Object.entries({ offset: 0, before: '', ...changes })) {
    if (value) query.set(name, String(value));
    else query.delete(name);
  }
  history.replaceState(null, '', address(location.hash.split('?')[0] || '#/', Object.fromEntries(query)));
  changed();
};
