// @ts-check
// The fleet's pause: the notice on every page, and the buttons that begin and end it.

import { confirmAction, mayRun } from './action.js';
import { post } from './api.js';
import { h } from './dom.js';
import { ago, button } from './widgets.js';

/** @typedef {import('./types.js').Pause} Pause */

/** Has the notices at the top of the page read again at once. */
const announce = () => dispatchEvent(new Event('noticeschanged'));

/** @param {Pause} pause */
export const describePause = (pause) =>
  h('span', {}, h('strong', {}, 'The fleet is paused'), ` by ${pause.by}: ${pause.reason} (`, ago(pause.since), '). Only noop runs start.');

/**
 * @param {Pause} pause
 * @param {import('./types.js').Session} session
 */
export const pauseNotice = (pause, session) =>
  pause.paused && h('p', { class: 'paused' }, describePause(pause), mayRun(session) && button('Resume…', askToResume));

export const pauseButton = () => button('Pause the fleet…', askToPause);

function askToPause() {
  const reason = h('input', { name: 'reason', autocomplete: 'off' });
  const content = [
    h('p', {}, 'No run starts until the fleet is resumed, except noop requests. Runs that have begun go on.'),
    h('label', {}, 'Reason', reason),
  ];
  confirmAction('Pause the fleet', content, async () => {
    await post('/pause', { reason: reason.value });
    announce();
  });
}

function askToResume() {
  confirmAction('Resume the fleet', h('p', {}, 'The jobs that are waiting go on at once, and so do scheduled runs.'), async () => {
    await post('/resume');
    announce();
  });
}
