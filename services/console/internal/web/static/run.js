// @ts-check
// Asking for a run: first what to run, then a confirmation that names the nodes.

import { post, problem } from './api.js';
import { h, patch } from './dom.js';
import { confirmation } from './plan.js';
import { button, dialog } from './widgets.js';

/** @typedef {import('./types.js').Plan} Plan */

/**
 * @param {import('./types.js').Session} session
 * @param {string} label
 * @param {string} nodes what the target starts as
 */
export const runButton = (session, label, nodes) =>
  session.role === 'watch' ? null : h('button', { type: 'button', class: nodes ? '' : 'primary', onclick: () => ask(nodes) }, label);

/**
 * Returns nothing for no words, since the server refuses an empty list.
 * @param {HTMLInputElement} input
 */
const words = (input) => input.value.match(/[^\s,]+/g) ?? undefined;

/**
 * @param {string} label
 * @param {HTMLInputElement} input
 */
const field = (label, input) => h('label', {}, label, input);

/**
 * Returns nothing for an empty box, since the server refuses a limit of 0.
 * @param {HTMLInputElement} input
 */
const limitOf = (input) => (input.value === '' ? undefined : Number(input.value));

/** @param {string} target */
function ask(target) {
  const text = (/** @type {string} */ name, placeholder = 'any', value = '') => h('input', { name, placeholder, value, spellcheck: 'false', autocomplete: 'off' });
  const limit = (/** @type {string} */ name, /** @type {string} */ placeholder) => h('input', { name, placeholder, type: 'number', min: 1 });
  const nodes = Object.assign(text('nodes', 'web*.example.com db1.example.com, or * for all', target), { required: true });
  const [environment, classes, tags] = [text('environment'), text('classes'), text('tags', 'all')];
  const [canary, concurrency, failures] = [limit('canary', 'none'), limit('concurrency', 'all'), limit('max_failures', 'never')];
  const batch = limit('batch', 'no batches');
  const noop = h('input', { type: 'checkbox', name: 'noop', checked: true });
  const trouble = h('div');
  const form = h('form', { onsubmit: review },
    field('Nodes, by name or pattern', nodes),
    h('div', { class: 'fields' },
      field('In the environment', environment), field('With the classes', classes), field('Only the tags', tags)),
    h('div', { class: 'fields' },
      field('Canaries first', canary), field('Batch size', batch), field('Nodes at once', concurrency), field('Stop at failures', failures)),
    h('label', { class: 'check' }, noop, 'Noop: show what would change, and change nothing'), trouble,
    h('footer', {}, button('Cancel', () => box.close()), h('button', { class: 'primary' }, 'Review')));
  const box = dialog('Run', form);

  /** @param {Event} event */
  async function review(event) {
    event.preventDefault();
    const request = {
      nodes: words(nodes), environment: environment.value.trim() || undefined, classes: words(classes), tags: words(tags), noop: noop.checked,
      canary: limitOf(canary), batch: limitOf(batch), concurrency: limitOf(concurrency), max_failures: limitOf(failures),
    };
    try {
      /** @type {Plan} */
      const plan = await post('/plans', request);
      if (!form.isConnected) return;
      patch(trouble);
      const step = confirmation(plan, request, () => {
        step.replaceWith(form);
        nodes.focus();
      });
      form.replaceWith(step);
      // On Back, so that an Enter held down starts nothing.
      step.querySelector('button')?.focus();
    } catch (error) {
      patch(trouble, problem(error));
    }
  }
}
