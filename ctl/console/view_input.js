/* What comes in: the listeners, the messages that were rejected, the sources' lag and the types seen. */
import { reworded } from './advice.js';
import { getJson } from './api.js';
import { caller } from './caller.js';
import { card, h, problemLine, toolbar } from './dom.js';
import { counted, duration, exact, fieldsText, moment } from './format.js';
import { poll } from './poll.js';
import { sendingCards } from './sending.js';
import { liveTable } from './table.js';
import { seenTypes } from './types.js';

const INTERVAL_MS = 2000;
const TYPES_INTERVAL_MS = 5000;

/** @typedef {{time: string, reason: string, sender: string, error: string, length: number, excerpt: string}} Reject */
/**
 * @typedef {object} Source
 * @property {string} name
 * @property {string} kind
 * @property {string} time
 * @property {number} lag_s
 * @property {number} silent_s
 * @property {boolean} idle
 * @property {number} events
 * @property {number} late
 */

/** @param {string} title */
const adminsOnly = title => card(title, h('p', { class: 'empty' }, 'Seeing these needs a token with the role admin.'));

/** @param {AbortSignal} signal */
function rejectsCard(signal) {
  if (!caller.admin) return adminsOnly('Rejected messages');
  /** @type {import('./table.js').Column<Reject & {key: string}>[]} */
  const columns = [
    { title: 'Time, in UTC', text: reject => moment(reject.time), unbroken: true },
    { title: 'Sender', text: reject => reject.sender },
    { title: 'Reason', text: reject => reject.reason },
    { title: 'What is wrong', text: reject => reworded(reject.error), long: true },
    { title: 'Message', text: reject => reject.excerpt, long: true },
    { title: 'Bytes', text: reject => exact(reject.length), numeric: true },
  ];
  const table = liveTable(columns, reject => reject.key);
  const problem = problemLine();
  poll(INTERVAL_MS, signal, problem, async run => {
    /** @type {{rejects: Reject[]}} */
    const { rejects } = await getJson('v1/rejects', { signal: run });
    table.show(
      rejects.map((reject, i) => ({ ...reject, key: `${reject.time} ${i}` })).reverse(),
      'Nothing has been rejected since trawld started.',
    );
  });
  const scope = h('p', { class: 'muted' }, 'The latest 64 at this appliance, newest first. In a flood, a sample.');
  return card('Rejected messages', problem, table.element, scope);
}

/** @param {AbortSignal} signal */
function sourcesCard(signal) {
  if (!caller.admin) return adminsOnly('Sources');
  /** @type {import('./table.js').Column<Source>[]} */
  const columns = [
    { title: 'Source', text: source => source.name },
    { title: 'Kind', text: source => source.kind + (source.idle ? ', idle' : '') },
    { title: 'Its time, in UTC', text: source => moment(source.time), unbroken: true },
    { title: 'Lag', text: source => (source.lag_s ? duration(source.lag_s * 1e9) : 'none'), numeric: true },
    { title: 'Silent for', text: source => duration(source.silent_s * 1e9), numeric: true },
    { title: 'Events', text: source => exact(source.events), numeric: true },
    { title: 'Late', text: source => exact(source.late), numeric: true, alarm: source => source.late > 0 },
  ];
  const table = liveTable(columns, source => `${source.kind} ${source.name}`);
  const problem = problemLine();
  const count = h('p', { class: 'muted' });
  poll(INTERVAL_MS, signal, problem, async run => {
    /** @type {{clock: string, by_source: boolean}} */
    const server = await getJson('v1/server', { signal: run });
    /** @type {{sources: Source[], total: number}} */
    const { sources, total } = await getJson('v1/sources', { signal: run });
    const unkept =
      server.clock === 'event'
        ? 'This appliance keeps one clock for all sources, so it measures no lag.'
        : 'This appliance times events as they arrive, so no source can lag.';
    table.show(sources, server.by_source ? 'No source has been heard from.' : unkept);
    count.textContent = total > sources.length ? `${exact(sources.length)} of ${counted(total, 'source')}.` : '';
  });
  return card('Sources', problem, table.element, count);
}

/** @param {AbortSignal} signal */
function typesCard(signal) {
  /** @type {import('./table.js').Column<import('./types.js').Type>[]} */
  const columns = [
    { title: 'Type', text: type => type.name },
    { title: 'Attributes', text: type => fieldsText(type.fields), long: true },
  ];
  const table = liveTable(columns, type => type.name);
  const problem = problemLine();
  poll(TYPES_INTERVAL_MS, signal, problem, async run =>
    table.show(await seenTypes(run), 'This appliance’s event log has no events.'),
  );
  return card('Types seen', problem, table.element);
}

/** @type {import('./main.js').View} */
export const input = ({ signal }) => [
  toolbar('Input'),
  sendingCards(signal),
  rejectsCard(signal),
  sourcesCard(signal),
  caller.subscribe && typesCard(signal),
];

/** @type {import('./main.js').View} */
export const rejects = ({ signal }) => [toolbar('Input'), rejectsCard(signal)];
