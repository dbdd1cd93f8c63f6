/* Where this appliance takes events, and a box to send one from. */
import { getJson } from './api.js';
import { reworded } from './advice.js';
import { caller } from './caller.js';
import { actionButton, card, fill, h, link, problemLine, setText } from './dom.js';
import { counted, printable } from './format.js';
import { poll } from './poll.js';
import { monitor } from './readings.js';
import { liveTable } from './table.js';

const INTERVAL_MS = 2000;
const SAMPLE_VALUES = new Map(Object.entries({ string: 'text', int: 1, number: 1.5, bool: true }));

/** @typedef {{address: string, format: string, type: string | null, tls?: boolean, records?: string}} Listener */
/**
 * @typedef {{kind: string, address: string, topic: string, state: string, lag?: number, last_error: string | null}}
 *   Broker
 */
/** @typedef {{name: string, extends: string | null, fields: {name: string, kind: string}[]}} Declaration */
/**
 * @typedef {{port: string, udp: Listener[], tcp: Listener[], clock: string, time: string, catalog: Declaration[]}}
 *   Server
 */
/** @typedef {{by: string, address: string, takes: string, note: string, alarm?: boolean}} Entrance */

const eventsUrl = () => new URL('v1/events', location.href.split('#')[0]).href.replace(/\/\/[^/]*@/, '//');

/**
 * A listener on every address is reached at the page's own host, unless that is of the other family.
 * @param {string} address
 */
function reachable(address) {
  const [, host, port] = address.match(/^(.*):(\d+)$/) || ['', address, ''];
  const here = location.hostname;
  const fits = host === '[::]' || (host === '0.0.0.0' && !here.startsWith('['));
  return { host: fits ? here : host, port };
}

/**
 * @param {string} by
 * @param {Listener} listener
 * @returns {Entrance}
 */
function listenerEntrance(by, { address, format, type }) {
  const { host, port } = reachable(address);
  const everywhere = /^(0\.0\.0\.0|\[::\]):/.test(address) && `Listens on ${address}`;
  return {
    by,
    address: `${host}:${port}`,
    takes: (format === 'auto' ? 'any encoding' : format) + (type ? `, as ${type}` : ''),
    note: everywhere || (/^(127\.|\[::1\])/.test(address) ? 'Loopback only' : ''),
  };
}

/** @type {(broker: Broker) => Entrance} */
const brokerEntrance = ({ kind, address, topic, state, lag, last_error: error }) => ({
  by: kind === 'kafka' ? 'Kafka' : 'MQTT',
  address,
  takes: `topic ${topic}`,
  note: [state, lag && `${counted(lag, 'record')} behind`, state !== 'connected' && error].filter(Boolean).join(': '),
  alarm: state === 'disconnected',
});

/**
 * An event that this appliance would take: of its first declared type, and with a time if its clock needs one.
 * @param {Server} server
 * @param {Date} when
 */
function sampleEvent({ catalog, clock, time }, when) {
  const declared = catalog.filter(({ name }) => name === catalog[0].name).pop();
  /** @type {Record<string, unknown>} */
  const event = declared
    ? Object.fromEntries([['type', declared.name], ...declared.fields.map(f => [f.name, SAMPLE_VALUES.get(f.kind)])])
    : { type: 'Temperature', room: 'lab', value: 41 };
  if (clock === 'event') {
    const [first, ...inner] = time.split('.');
    /** @type {unknown} */
    const now = typeof event[first] === 'number' ? Math.floor(when.getTime() / 1000) : when.toISOString();
    event[first] = inner.reduceRight((value, name) => ({ [name]: value }), now);
  }
  return JSON.stringify(event);
}

/** @param {string} text */
const quoted = text => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * @param {Server} server
 * @param {string} event
 */
function commands({ port: kind, udp }, event) {
  const credential = caller.name ? ' -H "Authorization: Bearer $TRAWL_TOKEN"' : '';
  const lines = [`curl -g${credential} --data-binary ${quoted(event)} ${quoted(eventsUrl())}`];
  const plain = udp.find(({ format, type, records }) => ['auto', 'json'].includes(format) && !type && !records);
  if (plain && kind !== 'pcap') {
    const { host, port } = reachable(plain.address);
    lines.push(`printf %s ${quoted(event)} | nc -u -w1 ${host.replace(/[[\]]/g, '')} ${port}`);
  }
  return lines.map(printable).join('\n\n');
}

/** @param {HTMLTextAreaElement} input */
function sender(input) {
  const outcome = h('span', { role: 'status' });
  const problem = problemLine();
  input.addEventListener('input', () => [outcome, problem].forEach(line => setText(line, '')));
  const send = actionButton('Send', problem, async () => {
    fill(outcome);
    if (!input.value.trim()) throw new Error('Write an event first.');
    /** @type {{rejected: {error: string}[], rejected_count: number}} */
    const { rejected, rejected_count: count } = await getJson('v1/events', { body: input.value, accepted: 422 });
    if (count)
      throw new Error(`${counted(count, 'event')} rejected: ${reworded(rejected[0].error)}. Any others were taken.`);
    const hasRules = Boolean(monitor.reading?.stats.rules);
    const next = hasRules ? ['feed', 'See the matches'] : ['editor', 'Write a rule for it'];
    fill(outcome, 'It was taken. ', caller.subscribe && h('a', { href: link(next[0]) }, next[1]));
  });
  send.classList.add('primary');
  return h('div', {}, input, problem, h('div', { class: 'toolbar' }, send, outcome));
}

/** @param {AbortSignal} signal */
export function sendingCards(signal) {
  /** @type {import('./table.js').Column<Entrance>[]} */
  const columns = [
    { title: 'By', text: entrance => entrance.by },
    { title: 'Address', text: entrance => entrance.address, long: true },
    { title: 'Takes', text: entrance => entrance.takes },
    { title: 'Note', text: entrance => entrance.note, alarm: entrance => Boolean(entrance.alarm) },
  ];
  const table = liveTable(columns, entrance => JSON.stringify([entrance.by, entrance.address, entrance.takes]));
  const input = h('textarea', { class: 'plain', 'aria-label': 'Event', rows: 3, spellcheck: 'false' });
  const shell = h('div');
  const problem = problemLine();
  const began = new Date();
  let described = '';
  poll(INTERVAL_MS, signal, problem, async run => {
    /** @type {Server} */
    const server = await getJson('v1/server', { signal: run });
    const event = sampleEvent(server, began);
    const lines = commands(server, event);
    if (lines !== described) {
      /* This leaves alone what the user has typed. */
      input.defaultValue = event;
      fill(shell, h('p', { class: 'muted' }, 'From a shell:'), h('pre', {}, lines));
    }
    described = lines;
    const stats = monitor.reading?.stats ?? (await getJson('v1/stats', { signal: run }));
    /** @type {Broker[]} */
    const brokers = stats.brokers ?? [];
    table.show(
      [
        { by: 'HTTP', address: eventsUrl(), takes: 'any encoding', note: caller.name ? 'Needs a token' : '' },
        ...server.udp.map(listener => listenerEntrance('UDP', listener)),
        ...server.tcp.map(listener => listenerEntrance(listener.tls ? 'TLS' : 'TCP', listener)),
        ...brokers.map(brokerEntrance),
      ],
      '',
    );
  });
  const refusal = h('p', { class: 'muted' }, 'Sending from this page needs a token with the role publish.');
  return h(
    'div',
    { class: 'columns wide' },
    card('Where to send events', problem, table.element),
    card('Send an event', caller.publish ? sender(input) : refusal, shell),
  );
}
