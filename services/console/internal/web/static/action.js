// @ts-check
// Asking before something is changed, and showing why it failed.

import { problem } from './api.js';
import { h, patch } from './dom.js';
import { button, dialog } from './widgets.js';

/**
 * Opens a dialog whose button carries out an action. The dialog closes if that succeeds, and otherwise shows the error.
 * @param {string} title which is also the label of the button
 * @param {import('./dom.js').Child} content
 * @param {() => Promise<unknown>} act
 */
export function confirmAction(title, content, act) {
  const trouble = h('div');
  const footer = h('footer', {}, button('Back', () => box.close()), h('button', { class: 'primary' }, title));
  const box = dialog(title, h('form', { onsubmit: submit }, content, trouble, footer));

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    try {
      await act();
      box.close();
    } catch (error) {
      patch(trouble, problem(error));
    }
  }
}

/**
 * Reports whether a person may be offered what changes the fleet. The server checks the role in any case.
 * @param {import('./types.js').Session} session
 */
export const mayRun = (session) => session.role !== 'watch';
