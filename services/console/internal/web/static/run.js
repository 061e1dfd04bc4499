// @ts-check
// Asking for a run: first what to run, then a confirmation that names the nodes.

import { post, problem } from './api.js';
import { h, patch } from './dom.js';
import { button, count, dialog, href, number } from './widgets.js';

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

/** @param {string} target */
function ask(target) {
  const text = (/** @type {string} */ name, placeholder = 'any', value = '') => h('input', { name, placeholder, value, spellcheck: 'false', autocomplete: 'off' });
  const limit = (/** @type {string} */ name, /** @type {string} */ placeholder) => h('input', { name, placeholder, type: 'number', min: 1 });
  const nodes = Object.assign(text('nodes', 'web*.example.com db1.example.com, or * for all', target), { required: true });
  const [environment, classes, tags] = [text('environment'), text('classes'), text('tags', 'all')];
  const [canary, concurrency, failures] = [limit('canary', 'none'), limit('concurrency', 'all'), limit('max_failures', 'never')];
  const noop = h('input', { type: 'checkbox', name: 'noop', checked: true });
  const trouble = h('div');
  const form = h('form', { onsubmit: review },
    field('Nodes, by name or pattern', nodes),
    h('div', { class: 'fields' },
      field('In the environment', environment), field('With the classes', classes), field('Only the tags', tags),
      field('Canaries first', canary), field('Nodes at once', concurrency), field('Stop at failures', failures)),
    h('label', { class: 'check' }, noop, 'Noop: show what would change, and change nothing'), trouble,
    h('footer', {}, button('Cancel', () => box.close()), h('button', { class: 'primary' }, 'Review')));
  const box = dialog('Run', form);

  /** @param {Event} event */
  async function review(event) {
    event.preventDefault();
    const request = {
      nodes: words(nodes), environment: environment.value.trim(), classes: words(classes), tags: words(tags), noop: noop.checked,
      canary: Number(canary.value), concurrency: Number(concurrency.value), max_failures: Number(failures.value),
    };
    try {
      /** @type {Plan} */
      const plan = await post('/plans', request);
      if (!plan.count) throw new Error('No node fits.');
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

/**
 * @param {Plan} plan
 * @param {{noop: boolean}} request
 * @param {() => void} back
 */
function confirmation(plan, request, back) {
  const trouble = h('div');
  const nodes = count(plan.count, 'node');
  const start = () => post('/jobs', { request, confirmation: plan.confirmation }).then(
    (job) => (location.hash = href('jobs', job.job_id)), (error) => patch(trouble, problem(error)));
  return h('div', { class: 'confirmation' },
    h('p', { role: 'alert' }, 'This runs ', h('strong', {}, nodes), request.noop ? ' with noop. Nothing will change.' : ', and makes changes for real.',
      plan.offline > 0 && ` Offline, and so waited for: ${number(plan.offline)}.`, plan.disabled > 0 && ` Disabled, and so not run: ${number(plan.disabled)}.`),
    h('p', { class: 'names' }, plan.first.join(', '), plan.count > plan.first.length && ` and ${number(plan.count - plan.first.length)} more`), trouble,
    h('footer', {}, button('Back', back),
      h('button', { type: 'button', class: request.noop ? 'primary' : 'primary grave', onclick: start }, `Run ${nodes}${request.noop ? ' with noop' : ''}`)));
}
