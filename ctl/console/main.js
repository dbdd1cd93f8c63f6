/* The frame: the views, the line that says how trawld is, and signing in. */
import { authority, setToken, token } from './api.js';
import { caller, identify } from './caller.js';
import { fill, h, link, loadingNote, problemLine, setText } from './dom.js';
import { poll } from './poll.js';
import { keepReading, monitor, onReading } from './readings.js';
import { troubles, watchSubscriptions } from './trouble.js';
import { channels } from './view_channels.js';
import { cluster } from './view_cluster.js';
import { editor } from './view_editor.js';
import { feed } from './view_feed.js';
import { input, rejects } from './view_input.js';
import { network } from './view_network.js';
import { overview } from './view_overview.js';
import { rule } from './view_rule.js';
import { rules } from './view_rules.js';
import { subscription, subscriptions } from './view_subscriptions.js';
import { table, tables } from './view_tables.js';
import { why } from './view_why.js';

const RETRY_MS = 2000;

/** @typedef {{name: string, parameters: URLSearchParams, signal: AbortSignal}} Visit the signal tells of leaving */
/** @typedef {(visit: Visit) => import('./dom.js').Child[]} View */

/**
 * A view is at #/NAME?PARAMETERS. It has a tab of its own, or is `under` another's. It needs the role `subscribe`,
 * unless it is `forAll`.
 * @type {{name: string, title: string, view: View, under?: string, forAll?: boolean}[]}
 */
const VIEWS = [
  { name: 'overview', title: 'Overview', view: overview },
  { name: 'input', title: 'Input', view: input, forAll: true },
  { name: 'rejects', title: 'Rejected messages', view: rejects, under: 'input' },
  { name: 'rules', title: 'Rules', view: rules },
  { name: 'rule', title: 'Rule', view: rule, under: 'rules' },
  { name: 'why', title: 'Why', view: why, under: 'rules' },
  { name: 'editor', title: 'Editor', view: editor },
  { name: 'feed', title: 'Feed', view: feed },
  { name: 'subscriptions', title: 'Subscriptions', view: subscriptions },
  { name: 'subscription', title: 'Subscription', view: subscription, under: 'subscriptions' },
  { name: 'tables', title: 'Tables', view: tables },
  { name: 'table', title: 'Table', view: table, under: 'tables' },
  { name: 'network', title: 'Network', view: network },
  { name: 'channels', title: 'Channels', view: channels },
  { name: 'cluster', title: 'Cluster', view: cluster, forAll: true },
];

/** @param {string} id */
const part = id => /** @type {HTMLElement} */ (document.getElementById(id));

const tabs = new Map(
  VIEWS.filter(({ under }) => !under).map(({ name, title }) => [name, h('a', { href: link(name) }, title)]),
);
let visit = new AbortController();
let session = new AbortController();
let identified = false;

function show() {
  if (!identified) return;
  const allowed = VIEWS.filter(({ forAll }) => forAll || caller.subscribe);
  const [, path, search] = location.hash.match(/^#\/([^?]*)(.*)/) || [];
  const { name, title, view, under } = allowed.find(entry => entry.name === path) || allowed[0];
  visit.abort();
  visit = new AbortController();
  document.title = `${title} – Trawl`;
  for (const [own, tab] of tabs) tab.setAttribute('aria-current', own === (under || name) ? 'page' : 'false');
  for (const [own, tab] of tabs) tab.hidden = !allowed.some(entry => entry.name === own);
  fill(part('view'), ...view({ name, parameters: new URLSearchParams(search), signal: visit.signal }));
}

/** Finds out what the token may do, and then shows the view. */
function begin() {
  visit.abort();
  session.abort();
  identified = false;
  monitor.reading = monitor.failure = null;
  showStatus();
  const { signal } = (session = new AbortController());
  const problem = problemLine();
  part('forget').hidden = !token();
  fill(part('view'), problem, loadingNote());
  poll(RETRY_MS, signal, problem, async run => {
    if (identified) return;
    await identify(run);
    identified = true;
    part('forget').title = caller.name ? `Signed in as ${caller.name}` : '';
    show();
    watchSubscriptions(signal);
    if (caller.subscribe) keepReading(signal);
  });
}

let shownTroubles = '';

function showStatus() {
  const { reading, failure } = monitor;
  const refused = failure && [401, 403].includes(failure.status);
  const status = reading ? reading.status.replace('_', ' ') : refused ? 'not allowed' : failure ? 'reconnecting' : '';
  setText(part('status'), status === 'ok' ? 'running' : status);
  const found = troubles();
  part('status').className = status !== 'ok' ? 'bad' : found.length ? 'caution' : 'good';
  if (JSON.stringify(found) === shownTroubles) return;
  shownTroubles = JSON.stringify(found);
  fill(part('troubles'), ...found.map(({ text, href }) => h('a', { class: 'alarm', href }, text)));
}

function prepareSignIn() {
  const dialog = /** @type {HTMLDialogElement} */ (part('sign-in'));
  const typed = /** @type {HTMLInputElement} */ (part('token'));
  authority.addEventListener('refused', () => {
    if (dialog.open) return;
    setText(part('sign-in-note'), token() ? 'That token was refused.' : 'It is kept in this tab only.');
    setToken(null);
    dialog.showModal();
  });
  dialog.addEventListener('submit', event => {
    event.preventDefault();
    setToken(typed.value.trim());
    typed.value = '';
    dialog.close();
    begin();
  });
  part('forget').addEventListener('click', () => {
    sessionStorage.clear();
    location.reload();
  });
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = document.querySelector('input[type=search]');
  const typing = event.target instanceof Element && event.target.matches('input, textarea, select');
  if (event.key !== '/' || typing || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

for (const tab of tabs.values()) tab.hidden = true;
fill(part('views'), ...tabs.values());
prepareSignIn();
addEventListener('keydown', focusSearch);
/* A link to the view that is open, such as "New rule", begins it afresh. */
addEventListener('click', ({ target, ctrlKey, metaKey, shiftKey }) => {
  if (target instanceof HTMLAnchorElement && target.href === location.href && !(ctrlKey || metaKey || shiftKey))
    setTimeout(show);
});
addEventListener('hashchange', () => {
  show();
  scrollTo(0, 0);
  part('view').focus({ preventScroll: true });
});
onReading(undefined, showStatus);
begin();
