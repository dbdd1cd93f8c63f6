import { reworded } from './advice.js';
import { getJson } from './api.js';
import { caller } from './caller.js';
import { actionButton, ask, attempt, card, fill, h, leaveFor, link, loadingNote } from './dom.js';
import { problemLine, setText, toolbar } from './dom.js';
import { counted, exact, moment } from './format.js';
import { labelsText } from './labels.js';
import { matchRow } from './matches.js';
import { searchBox } from './pager.js';
import { poll } from './poll.js';
import { subscriptionForm } from './subscription_form.js';
import { liveTable } from './table.js';

const INTERVAL_MS = 1000;
const MOST_SHOWN = 200;

/**
 * @typedef {object} Subscription
 * @property {number} id
 * @property {string} rule
 * @property {string[]} [rules]
 * @property {Record<string, string[]>} [labels]
 * @property {string | null} owner
 * @property {string} to with *** for what may be secret
 * @property {string} encoding
 * @property {boolean} [template]
 * @property {string} [content_type]
 * @property {number} [batch]
 * @property {string[]} [headers] only their names
 * @property {boolean} [config]
 * @property {boolean} [ca]
 * @property {boolean} [certificate]
 * @property {string | null} lease
 * @property {string | null} expires
 * @property {string} [by]
 * @property {number} [delivered] this and the rest are only for one that is sent stored matches
 * @property {number} [failures]
 * @property {number} [failed]
 * @property {number} [expired]
 * @property {number} [repeated]
 * @property {number} [waiting]
 * @property {boolean} [waiting_is_exact]
 * @property {string | null} [waiting_since]
 * @property {string | null} [last_error]
 */

/** @param {Subscription} one */
const isFailing = one => Boolean(one.last_error || one.failed);

/** @param {number | undefined} count */
const known = count => (count === undefined ? '–' : exact(count));

/** @param {Subscription} one */
function rulesText({ rule, rules = [rule], owner, labels }) {
  const names = rules.length === 1 && rule === '*' ? 'all rules' : rules.join(', ');
  return names + (owner ? ` of ${owner}` : '') + (labels ? ` with ${labelsText(labels)}` : '');
}

/** @param {Subscription} one */
function formText({ encoding, template, content_type: type, batch }) {
  return (template ? `template, ${type}` : encoding) + (batch ? `, in batches of ${exact(batch)}` : '');
}

/** @param {Subscription} one */
function stateText(one) {
  if (one.last_error) return `failing: ${reworded(one.last_error)}`;
  if (one.failed) return `has refused ${counted(one.failed, 'match', 'matches')}`;
  if (one.delivered === undefined) return one.to === 'pull' ? 'fetches its own matches' : 'sent without confirmation';
  const state = one.waiting || !one.waiting_is_exact ? 'sending' : 'up to date';
  return one.expired ? `${state}, but retention overtook it` : state;
}

/** @param {Subscription} one */
function lagText({ waiting, waiting_is_exact: isExact, waiting_since: since }) {
  if (waiting === undefined) return '–';
  return `${isExact ? '' : 'at least '}${exact(waiting)}${since ? `, since ${moment(since)}` : ''}`;
}

/** @param {Subscription} one */
async function end(one) {
  const lost = one.waiting || one.failed ? ' The matches that it has yet to take will not be sent.' : '';
  const sure = ask(`End subscription ${one.id}, to ${one.to}?${lost}`);
  if (sure) await getJson(`v1/subscriptions/${one.id}`, { method: 'DELETE' });
  return sure;
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Subscription[]>}
 */
const fetchAll = async signal => (await getJson('v1/subscriptions?lag=true', { signal })).subscriptions;

/** @type {import('./main.js').View} */
export function subscriptions(visit) {
  const [problem, refusal] = [problemLine(), problemLine()];
  /** @type {import('./table.js').Column<Subscription>[]} */
  const columns = [
    { title: 'Subscription', text: one => String(one.id), href: ({ id }) => link('subscription', { id }) },
    { title: 'Rules', text: rulesText, long: true },
    { title: 'To', text: one => one.to, long: true },
    { title: 'As', text: formText },
    { title: 'State', text: stateText, alarm: one => isFailing(one) || Boolean(one.expired), long: true },
    { title: 'Waiting', text: lagText, unbroken: true },
    { title: 'Delivered', text: one => known(one.delivered), numeric: true },
    {
      title: 'Refused',
      text: one => known(one.failed),
      href: ({ id }) => link('subscription', { id }),
      alarm: one => Boolean(one.failed),
      numeric: true,
    },
    { title: '', text: () => 'End', act: one => attempt(refusal, () => end(one).then(refresh)), numeric: true },
  ];
  const table = liveTable(columns, one => String(one.id));
  const count = h('span', { class: 'muted' });
  const search = searchBox(visit, 'contains', 'Find by rule or target', () => refresh());
  const refresh = poll(INTERVAL_MS, visit.signal, problem, async signal => {
    const all = await fetchAll(signal);
    const found = all
      .filter(one => `${rulesText(one)} ${one.to}`.toLowerCase().includes(search.value.trim().toLowerCase()))
      .sort((a, b) => Number(isFailing(b)) - Number(isFailing(a)))
      .slice(0, MOST_SHOWN);
    const total = counted(all.length, 'subscription') + (caller.admin ? '' : ' of your own');
    setText(count, found.length < all.length ? `${exact(found.length)} of ${total}` : total);
    table.show(found, all.length ? 'No subscription has that in it.' : 'There are no subscriptions to show.');
  });
  return [
    toolbar('Subscriptions', search, h('span', { class: 'spacer' }), count),
    problem,
    refusal,
    h('div', { class: 'card' }, table.element),
    subscriptionForm(visit.parameters, refresh),
  ];
}

/**
 * @param {Subscription} one
 * @returns {[string, string][]}
 */
function facts(one) {
  const held = [one.config && 'broker settings', one.ca && 'an authority', one.certificate && 'a client certificate'];
  /** @type {[string, unknown][]} */
  const all = [
    ['Rules', rulesText(one)],
    ['To', one.to],
    ['As', formText(one)],
    ['State', stateText(one)],
    ['Waiting', one.waiting !== undefined && lagText(one)],
    ['Delivered', one.delivered !== undefined && `${exact(one.delivered)} since trawld started`],
    ['Failed tries', one.failures && exact(one.failures)],
    ['Sent again', one.repeated && exact(one.repeated)],
    ['Passed over', one.expired && `${counted(one.expired, 'match', 'matches')} that retention deleted, of any rule`],
    ['Headers', one.headers?.join(', ')],
    ['Also has', held.filter(Boolean).join(', ')],
    ['Lease', one.expires && `${one.lease}, until ${moment(one.expires)} UTC`],
    ['Made by', one.by],
  ];
  return all.filter(([, text]) => text).map(([name, text]) => [name, String(text)]);
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
async function refusedRows(path, signal) {
  /** @type {{failed: (import('./matches.js').Match & {status: number})[], complete: boolean}} */
  const { failed, complete } = await getJson(`${path}/failed`, { signal, exact: true });
  const rows = failed.slice(-MOST_SHOWN).map(match => matchRow(match, true, `status ${match.status}`));
  return [
    !complete && h('p', { class: 'warning' }, 'A node did not answer, so some may be missing.'),
    failed.length > MOST_SHOWN && h('p', { class: 'muted' }, `The latest ${MOST_SHOWN} of ${exact(failed.length)}.`),
    h('ol', { class: 'matches' }, ...rows.reverse()),
  ];
}

/** @type {import('./main.js').View} */
export function subscription({ parameters, signal }) {
  const id = Number(parameters.get('id'));
  const path = `v1/subscriptions/${id}`;
  const [problem, refusal] = [problemLine(), problemLine()];
  /** @type {import('./table.js').Column<[string, string]>[]} */
  const columns = [
    { title: '', text: ([name]) => name },
    { title: '', text: ([, text]) => text, alarm: ([name]) => name === 'State' && !!shown && isFailing(shown) },
  ];
  const table = liveTable(columns, ([name]) => name);
  const refused = h('div', {}, loadingNote());
  /** @type {Subscription | undefined} */
  let shown;
  let listed = '';
  /** @type {(label: string, action: string) => HTMLButtonElement} */
  const poster = (label, action) =>
    actionButton(label, refusal, () => getJson(`${path}/${action}`, { method: 'POST' }).then(refresh));
  const [retry, renew] = [poster('Send them again', 'retry'), poster('Renew the lease', 'renew')];
  const ender = actionButton('End', refusal, async () => {
    if (shown && (await end(shown))) leaveFor(signal, 'subscriptions');
  });
  ender.classList.add('danger');
  retry.hidden = renew.hidden = ender.hidden = true;
  const refresh = poll(INTERVAL_MS, signal, problem, async run => {
    shown = (await fetchAll(run)).find(one => one.id === id);
    table.show(shown ? facts(shown) : [], 'This subscription has ended, or is someone else’s.');
    [retry.hidden, renew.hidden, ender.hidden] = [!shown?.failed, !shown?.lease, !shown];
    const state = `${shown?.failed} ${shown?.failed && shown.failures}`;
    if (state === listed || refused.querySelector('details[open]')) return;
    fill(refused, ...(shown?.failed ? await refusedRows(path, run) : [h('p', { class: 'empty' }, 'There are none.')]));
    listed = state;
  });
  return [
    toolbar(`Subscription ${id}`, h('span', { class: 'spacer' }), renew, ender),
    problem,
    refusal,
    h('div', { class: 'card facts' }, table.element),
    card('Refused matches', h('div', { class: 'corner' }, retry), refused),
  ];
}
