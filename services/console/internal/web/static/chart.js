// @ts-check
// The chart of runs over time. The pointer or the arrow keys pick a column to read.

import { get, region } from './api.js';
import { h, patch } from './dom.js';
import { card, choice, count, number, realOrNoop, status } from './widgets.js';

/** @typedef {import('./types.js').Step} Step */

const statuses = /** @type {const} */ (['failed', 'changed', 'unchanged']);

/** @param {Step} step */
const height = (step) => step.failed + step.changed + step.unchanged;

/**
 * Returns a round number, no less than n, whose half is whole.
 * @param {number} n
 */
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((m) => m * unit).find((top) => top >= n && top % 2 === 0) ?? n;
}

/** @param {Date} time */
const clock = (time) => time.toLocaleTimeString(undefined, { timeStyle: 'short', hourCycle: 'h23' });

/** @param {Date} time */
const day = (time) => time.toLocaleDateString(undefined, { weekday: 'short', day: 'numeric' });

/** @param {AbortSignal} left */
export function chartCard(left) {
  let [span, noop, picked] = ['24h', '', -1];
  /** @type {import('./types.js').Chart} */
  let chart = { step_seconds: 1, steps: [] };
  const legend = h('div', { class: 'legend', 'aria-live': 'off' });
  const columns = h('div', { class: 'columns' });
  const [scale, times] = [h('div', { class: 'scale' }), h('div', { class: 'times' })];

  /** @param {number} index of a column, or -1 for all */
  function pick(index) {
    picked = Math.min(index, chart.steps.length - 1);
    const steps = picked < 0 ? chart.steps : [chart.steps[picked]];
    const start = new Date(steps[0]?.start);
    const sum = (/** @type {(step: Step) => number} */ of) => steps.reduce((n, step) => n + of(step), 0);
    const when = picked < 0 ? '' : `, ${day(start)} ${clock(start)}–${clock(new Date(start.getTime() + chart.step_seconds * 1000))}`;
    patch(legend, h('span', { class: 'muted' }, count(sum(height), noop ? 'noop run' : 'run'), when),
      statuses.map((state) => status(state, false, `${number(sum((step) => step[state]))} ${noop && state === 'changed' ? 'would change' : state}`)));
    [...columns.children].forEach((column, i) => column.classList.toggle('picked', i === picked));
  }

  const plot = h('div', {
    class: 'plot', tabindex: 0, role: 'group', 'aria-label': 'Chart of runs. The left and right arrows read each column.',
    onpointermove: (/** @type {PointerEvent} */ event) => {
      const { left, width } = columns.getBoundingClientRect();
      pick(Math.max(-1, Math.floor(((event.clientX - left) / width) * chart.steps.length)));
    },
    onpointerleave: () => pick(-1),
    onfocus: () => (legend.ariaLive = 'polite'),
    onblur: () => {
      legend.ariaLive = 'off';
      pick(-1);
    },
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (move) pick(picked < 0 ? chart.steps.length - 1 : Math.max(0, picked + move));
    },
  }, scale, columns, times);

  const loader = region(left, async (signal) => {
    chart = await get('/chart', { span, noop }, signal);
    const top = ceiling(Math.max(...chart.steps.map(height)));
    patch(scale, [top, top / 2, 0].map((n) => h('span', {}, number(n))));
    patch(columns, chart.steps.map((step) => h('div', {}, statuses.map(
      (state) => step[state] > 0 && h('i', { 'data-state': state, style: `height: ${(100 * step[state]) / top}%` })))));
    const every = { '6h': 60, '24h': 180 }[span] ?? 1440;
    patch(times, chart.steps.map((step) => {
      const start = new Date(step.start);
      const isMarked = (start.getHours() * 60 + start.getMinutes()) % every < chart.step_seconds / 60;
      return h('span', {}, isMarked && (span === '7d' ? day(start) : clock(start)));
    }));
    pick(picked);
    return null;
  }, () => 15);

  return card('Runs', [
    legend,
    realOrNoop(noop, (value) => {
      noop = value;
      loader.refresh();
    }),
    choice('Time span', [['6h', '6 h'], ['24h', '24 h'], ['7d', '7 d']], span, (value) => {
      span = value;
      loader.refresh();
    }),
  ], loader.element, plot);
}
