// @ts-check
// Logging in, the frame around every page, and which page an address leads to.

import { alertsPage } from './alerts.js';
import { get, post, problem, region } from './api.js';
import { backupsPage } from './backups.js';
import { h, patch } from './dom.js';
import { fleetPage } from './fleet.js';
import { jobPage } from './job.js';
import { livePage } from './live.js';
import { nodePage } from './node.js';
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
  [/^\/jobs\/([^/]+)$/, 'Live', jobPage],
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

/** @param {Session} person */
function enter(person) {
  session = person;
  frame.abort();
  frame = new AbortController();
  const alerts = h('span', { class: 'count' });
  const links = [['Fleet', '#/'], ['Live', '#/live'], ['Alerts', '#/alerts'], ['Backups', '#/backups']].map(
    ([name, href]) => h('a', { href, 'data-section': name }, name, name === 'Alerts' && alerts));
  const logOut = () => post('/session', {}, 'DELETE').then(() => askForToken(), (error) => main.prepend(problem(error)));
  top.replaceChildren(brand(), h('nav', { 'aria-label': 'Sections' }, links),
    h('div', { class: 'controls' }, muted(person.name), tag(person.role ?? ''), button('Log out', logOut), runButton(person, 'Run…', '') ?? ''));
  notices.replaceChildren(region(frame.signal, async (signal) => {
    /** @type {import('./types.js').Notices} */
    const { alerts: open, pause } = await get('/notices', {}, signal);
    patch(alerts, open > 0 && number(open));
    return pause.paused && h('p', { class: 'paused' }, h('strong', {}, 'The fleet is paused'), pause.by && ` by ${pause.by}`,
      pause.reason && `: ${pause.reason}`, '. To let runs start again: ', h('code', {}, 'bunraku resume'));
  }, () => 5).element);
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

/** @param {unknown} [error] why a token did not log in, which does not matter to a browser that has a session */
const resume = (error) => get('/session').then((person) => (person.name ? enter(person) : askForToken(error)), askForToken);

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
addEventListener('loggedout', () => session.name && askForToken('Your session has ended.'));
addEventListener('keydown', (event) => {
  const box = main.querySelector('input[type=search]');
  if (event.key !== '/' || event.target instanceof HTMLInputElement || !(box instanceof HTMLElement)) return;
  event.preventDefault();
  box.focus();
});
follow();
