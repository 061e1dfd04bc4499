// @ts-check
// The confirmation of a run. It shows the dispatcher's own plan, and works out nothing itself.

import { post, problem } from './api.js';
import { h, patch } from './dom.js';
import { describePause } from './pause.js';
import { button, count, href, number } from './widgets.js';

/** @typedef {import('./types.js').Plan} Plan */

/**
 * Returns a sentence for each tag list and limit that a request has.
 * @param {import('./types.js').RunRequest} request
 */
export const describeOptions = (request) => [
  request.tags && `Only resources with the tags: ${request.tags.join(', ')}.`,
  request.batch && `In batches of ${number(request.batch)}.`,
  request.concurrency && `At most ${number(request.concurrency)} at once.`,
  request.max_failures && `Stops at ${count(request.max_failures, 'failed node')}.`,
].filter((sentence) => typeof sentence === 'string');

/**
 * @param {Plan} plan
 * @param {object} request as it was sent to be planned
 * @param {() => void} back
 */
export function confirmation(plan, request, back) {
  const { nodes = [], noop } = plan.request;
  const canaries = plan.canaries ?? [];
  const others = nodes.slice(canaries.length);
  const options = describeOptions(plan.request);
  const howMany = count(nodes.length, 'node');
  const trouble = h('div');

  async function start() {
    try {
      const job = await post('/jobs', { request, confirmation: plan.confirmation });
      location.hash = href('jobs', job.job_id);
    } catch (error) {
      patch(trouble, problem(error));
    }
  }

  return h('div', { class: 'confirmation' },
    h('p', { role: 'alert' }, 'This runs ', h('strong', {}, howMany), noop ? ' with noop. Nothing will change.' : ', and makes changes for real.'),
    names('Canaries first', canaries),
    names(canaries.length > 0 ? 'Then, if they all succeed' : 'Nodes', others),
    options.length > 0 && h('p', {}, options.join(' ')),
    cautions(plan),
    trouble,
    h('footer', {},
      button('Back', back),
      h('button', { type: 'button', class: noop ? 'primary' : 'primary grave', onclick: start }, `Run ${howMany}${noop ? ' with noop' : ''}`)));
}

/**
 * @param {string} title
 * @param {string[]} nodes
 */
const names = (title, nodes) =>
  nodes.length > 0 && h('p', { class: 'names' }, h('strong', {}, `${title}: `), nodes.join(', '));

/**
 * Returns the canaries at which the job is bound to stop, short of its other nodes.
 * @param {Plan} plan
 */
function blockingCanaries({ request, canaries = [], set_to_noop: setToNoop = [], disabled = [], duplicate = [] }) {
  if (canaries.length === request.nodes?.length) return [];
  const unable = [...disabled, ...duplicate, ...(request.noop ? [] : setToNoop)];
  return canaries.filter((node) => unable.includes(node));
}

/**
 * Lists what would keep the job from doing what the person may expect.
 * @param {Plan} plan
 */
function cautions(plan) {
  const isReal = !plan.request.noop;
  const unknown = plan.unknown?.map((node) => (node.nearest ? `${node.name} (the nearest is ${node.nearest})` : node.name));
  const blocking = blockingCanaries(plan);
  /** @type {[string, string[] | false | undefined][]} */
  const lists = [
    ['No node has this name, so the job waits for one to enrol', unknown],
    ['Fits no node of the target', plan.unmatched],
    ['Revoked or expired, and so unable to run', plan.revoked],
    ['Set to noop, and so not changed', isReal && plan.set_to_noop],
    ['Disabled, and so not run', plan.disabled],
    ['Two agents have one certificate, so neither is run', plan.duplicate],
    ['The job will stop before the other nodes, since these canaries cannot succeed', blocking.length > 0 && blocking],
    ['Offline, and so waited for', plan.offline],
    ['Held by an earlier job, and released by this one', isReal && plan.held],
  ];
  return [
    isReal && plan.pause.paused && h('p', { class: 'caution' }, describePause(plan.pause)),
    ...lists.map(([title, nodes]) => nodes && h('p', { class: 'caution' }, `${title}: ${nodes.join(', ')}`)),
  ];
}
