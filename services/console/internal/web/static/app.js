// @ts-check
// Logging in, the frame around every page, and which page an address leads to.

import { alertsPage } from './alerts.js';
import { get, post, problem, region, showAs } from './api.js';
import { backupsPage } from './backups.js';
import { changesPage } from './changes.js';
import { h, patch } from './dom.js';
import { fleetPage } from './fleet.js';
import { jobPage } from './job.js';
import { jobsPage } from './jobs.js';
import { livePage } from './live.js';
import { nodePage } from './node.js';
import { pauseNotice } from './pause.js';
import { reportPage } from './report.js';
import { runButton } from './run.js';
import { button, heading, muted, number, tag } from './widgets.js';

/** @typedef {import('./types.js').Session} Session */

/** @type {[RegExp, string, (visit: import('./types.js').Visit) => import('./dom.js').Child][]} */
const routes = [
  [/^\/?$/, 'Fleet', fleetPage],
  [/^\/nodes\/([^/]+)\/reports\/([^/]+)$/, 'Fleet', reportPage],
  [/^\/nodes\/([^/]+)(?:\/(facts|graph|backups))?$/, 'Fleet', nodePage],
  [/^\/live$/, 'Live', livePage],
  [/^\/jobs$/, 'Jobs', jobsPage],
  [/^\/jobs\/([^/]+)$/, 'Jobs', jobPage],
  [/^\/changes$/, 'Changes', changesPage],
  [/^\/alerts$/, 'Alerts', alertsPage],
  [/^\/backups$/, 'Backups', backupsPage],
];

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const [top, notices, main] = [part('top'), part('notices'), part('main')];
const brand = () => h('span', { class: 'brand' }, h('img', { src: '/static/icon.svg', alt: '', width: 22, height: 22 }), 'Bunraku');

/** @type {Session} */
let session = {};
let frame = new AbortController();
let page = new AbortController();

/**
 * @param {Session} person
 * @param {string} [warning] stays at the top until it is dismissed
 */
function enter(person, warning) {
  session = person;
  showAs(person);
  frame.abort();
  frame = new AbortController();
  const alerts = h('span', { class: 'count' });
  const links = [['Fleet', '#/'], ['Jobs', '#/jobs'], ['Live', '#/live'], ['Changes', '#/changes'], ['Alerts', '#/alerts'], ['Backups', '#/backups']].map(
    ([name, href]) => h('a', { href, 'data-section': name }, name, name === 'Alerts' && alerts));
  const logOut = () => post('/session', {}, 'DELETE').then(() => askForToken(), (error) => main.prepend(problem(error)));
  top.replaceChildren(brand(), h('nav', { 'aria-label': 'Sections' }, links),
    h('div', { class: 'controls' }, muted(person.name), tag(person.role ?? ''), button('Log out', logOut), runButton(person, 'Run…', '') ?? ''));
  const fleetNotices = region(frame.signal, async (signal) => {
    /** @type {import('./types.js').Notices} */
    const { alerts: open, pause } = await get('/notices', {}, signal);
    patch(alerts, open > 0 && number(open));
    return pauseNotice(pause, person);
  }, () => 5);
  addEventListener('noticeschanged', fleetNotices.refresh, { signal: frame.signal });
  notices.replaceChildren(fleetNotices.element);
  if (warning) {
    /** @type {HTMLElement} */
    const banner = h('p', { class: 'paused', role: 'alert' }, h('span', {}, warning), button('Dismiss', () => banner.remove()));
    notices.prepend(banner);
  }
  show();
}

function show() {
  page.abort();
  page = new AbortController();
  const [where, ...rest] = location.hash.slice(1).split('?');
  const [pattern, section, draw] = routes.find(([pattern]) => pattern.test(where)) ?? [/^/, '', () => heading('No such page', 'The address may be mistyped.')];
  for (const link of top.querySelectorAll('nav a')) link.ariaCurrent = link.getAttribute('data-section') === section ? 'page' : null;
  const args = (pattern.exec(where) ?? []).slice(1).map((arg) => arg ?? '');
  main.replaceChildren(h('div', { class: 'page' }, draw({ args, query: new URLSearchParams(rest.join('?')), signal: page.signal, session })));
}

/** @param {unknown} [error] why the last try failed */
function askForToken(error) {
  session = {};
  showAs(session);
  frame.abort();
  page.abort();
  const input = h('input', { type: 'password', id: 'token', required: true, autocomplete: 'off' });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    logIn(input.value.trim().replace(/.*#login=/, ''));
  };
  top.replaceChildren(brand());
  notices.replaceChildren();
  main.replaceChildren(h('form', { class: 'card login', onsubmit },
    heading('Log in', 'With your credentials, this command prints a link that logs you in.'),
    h('pre', {}, 'bunraku console login'), error ? problem(error) : null,
    h('label', { for: 'token' }, 'Open the link, or paste it here'), input, h('button', { class: 'primary' }, 'Log in')));
  input.focus();
}

/** @param {string} token */
const logIn = (token) => post('/session', { token }).then(enter, resume);

/** @param {Error} [error] why a token did not log in */
const resume = (error) => get('/session').then((person) => {
  if (!person.name) askForToken(error);
  else enter(person, error && `Logging in failed: ${error.message}. You are still logged in as ${person.name}.`);
}, askForToken);

/** Finds out what became of the session, once the server has refused a request of this tab's. */
async function recheck() {
  const shown = session;
  /** @type {Session} */
  const person = await get('/session').catch(() => shown);
  if (!shown.name || session !== shown) return;
  if (!person.name) askForToken('Your session has ended.');
  else if (person.name !== shown.name || person.role !== shown.role) {
    enter(person, `Another tab has logged in as ${person.name}, with the role ${person.role}. Nothing was done from this tab under that name.`);
  }
}

function follow() {
  const token = /^#login=(.*)/.exec(location.hash)?.[1];
  if (token !== undefined) {
    history.replaceState(null, '', '#/');
    logIn(token);
  } else if (session.name) {
    show();
    scrollTo(0, 0);
    /** @type {HTMLElement} */ (main.querySelector('a[aria-current]') ?? main).focus({ preventScroll: true });
  } else {
    resume();
  }
}

part('skip').onclick = () => main.focus();
addEventListener('hashchange', follow);
addEventListener('sessionchanged', recheck);
addEventListener('keydown', (event) => {
  const box = main.querySelector('input[type=search]');
  if (event.key !== '/' || event.target instanceof HTMLInputElement || !(box instanceof HTMLElement)) return;
  event.preventDefault();
  box.focus();
});
follow();
