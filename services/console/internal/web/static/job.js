// @ts-check
// A job, followed until it ends.

import { get, path, post, problem, region } from './api.js';
import { h, patch } from './dom.js';
import { board } from './live.js';
import { ago, bar, button, card, count, heading, muted, nodeLink, number, status, tag } from './widgets.js';

const states = ['failed', 'lost', 'duplicate', 'unanswered', 'held', 'changed', 'noop', 'unchanged', 'disabled', 'skipped', 'running', 'waiting'];

/** @param {import('./types.js').Visit} visit */
export function jobPage({ args: [id], signal, session }) {
  const [about, actions] = [h('div', { class: 'about', role: 'status' }), h('div')];
  let isOver = false;
  const cancel = () => post(path('jobs', id, 'cancel')).then(nodes.refresh, (error) => actions.append(problem(error)));
  const nodes = region(signal, async (signal) => {
    /** @type {import('./types.js').Job} */
    const job = await get(path('jobs', id), {}, signal);
    isOver = job.state !== 'running';
    patch(about, status(job.state), job.noop && tag('noop'), h('span', {}, `requested by ${job.requested_by}, `, ago(job.accepted)), job.reason && h('span', {}, job.reason));
    patch(actions, !isOver && session.role !== 'watch' && button('Cancel the job', cancel, !job.reason));
    const groups = Object.entries(job.nodes).sort(([a], [b]) => states.indexOf(a) - states.indexOf(b));
    const total = groups.reduce((sum, [, names]) => sum + names.count, 0);
    return h('div', { class: 'padded' },
      bar(groups.filter(([state]) => state !== 'waiting').map(([state, names]) => [state, names.count]), total, `Progress of ${count(total, 'node')}`),
      h('dl', { class: 'states' }, groups.map(([state, names]) => h('div', { 'data-key': state },
        h('dt', {}, status(state, job.noop), h('b', {}, number(names.count))),
        h('dd', {}, names.first.map(nodeLink), names.count > names.first.length && muted(`and ${number(names.count - names.first.length)} more`))))));
  }, () => (isOver ? 0 : 1));
  return [heading(`Job ${id.slice(0, 8)}`, about, actions), card('Nodes', null, nodes.element), board(signal, id)];
}
