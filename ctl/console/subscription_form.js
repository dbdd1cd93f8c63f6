/* A form that adds a subscription. What is typed into it may be secret, so it is kept nowhere and cleared when used. */
import { getJson } from './api.js';
import { actionButton, card, clearAfter, h, labelled, problemLine, query, select, setText } from './dom.js';
import { LABELS_EXAMPLE, parseLabels } from './labels.js';

const ENCODINGS = ['json', 'slack', 'alertmanager', 'syslog', 'content', 'acl', 'xml'];

/** @type {(name: string, placeholder: string) => HTMLInputElement} */
const line = (name, placeholder) => h('input', { name, placeholder, autocomplete: 'off', spellcheck: 'false' });

/** @type {(name: string, placeholder: string) => HTMLTextAreaElement} */
const lines = (name, placeholder) =>
  h('textarea', { name, placeholder, class: 'plain', rows: 2, autocomplete: 'off', spellcheck: 'false' });

/** @param {string} text */
const filledLines = text => text.split('\n').flatMap(one => one.trim() || []);

/**
 * A name and a value from each line. An error gives the line's number, since its text may be secret.
 * @param {string} text
 * @param {string} separator
 * @param {string} noun
 */
function parsePairs(text, separator, noun) {
  const pairs = filledLines(text)
    .filter(one => !one.startsWith('#'))
    .map((pair, i) => {
      const at = pair.indexOf(separator);
      if (at < 1) throw new Error(`Write ${noun} ${i + 1} as NAME${separator}VALUE.`);
      return [pair.slice(0, at).trim(), pair.slice(at + 1).trim()];
    });
  return pairs.length ? Object.fromEntries(pairs) : undefined;
}

/**
 * @param {URLSearchParams} parameters `rule` and `owner` say what to begin with
 * @param {() => void} added
 */
export function subscriptionForm(parameters, added) {
  const rules = lines('rules', 'A name or a glob on each line, or * for all');
  rules.value = parameters.get('rule') || '';
  const labels = line('labels', LABELS_EXAMPLE);
  const to = line('to', 'https://, http://, udp://, tcp://, tls://, kafka:// or mqtt://');
  const encoding = select({ name: 'encoding' }, ENCODINGS);
  const from = select({ name: 'from' }, [
    ['now', 'new matches'],
    ['start', 'all stored matches first'],
  ]);
  const headers = lines('headers', 'Authorization: Bearer …');
  const config = lines('config', 'NAME=VALUE on each line');
  const batch = line('batch', 'the most matches in one request');
  const lease = line('lease', 'such as 1h; without one it lasts until it is ended');
  const texts = Object.entries({
    Template: lines('template', 'in place of an encoding'),
    'Content type': line('content_type', 'of the template'),
    Authority: lines('ca', 'PEM'),
    Certificate: lines('certificate', 'PEM'),
    Key: lines('key', 'PEM'),
  });
  const outcome = h('span', { role: 'status' });
  const problem = problemLine();

  function read() {
    const [names, chosen] = [filledLines(rules.value), parseLabels(labels.value)];
    if (!names.length && !chosen.size) throw new Error('Name a rule or a label, or write * for all rules.');
    if (!to.value.trim()) throw new Error('Say where the matches are to go.');
    if (!/^\s*\d*\s*$/.test(batch.value)) throw new Error('A batch is a whole number of matches.');
    return {
      rule: names.length === 1 ? names[0] : undefined,
      rules: names.length > 1 ? names : undefined,
      labels: chosen.size ? Object.fromEntries(chosen) : undefined,
      to: to.value.trim(),
      encoding: encoding.selectedIndex ? encoding.value : undefined,
      from: from.selectedIndex ? from.value : undefined,
      headers: parsePairs(headers.value, ':', 'header'),
      config: parsePairs(config.value, '=', 'setting'),
      batch: batch.value.trim() ? Number(batch.value) : undefined,
      lease: lease.value.trim() || undefined,
      ...Object.fromEntries(texts.filter(([, { value }]) => value.trim()).map(([, { name, value }]) => [name, value])),
    };
  }

  const add = actionButton('Subscribe', problem, async () => {
    setText(outcome, '');
    const body = JSON.stringify(read());
    const path = `v1/subscriptions${query({ owner: parameters.get('owner') })}`;
    const { id } = await clearAfter(form, getJson(path, { body }));
    setText(outcome, `Subscription ${id} was added.`);
    added();
  });
  add.type = 'submit';
  add.classList.add('primary');
  const form = h(
    'form',
    { class: 'fields narrow', onsubmit: event => event.preventDefault() },
    labelled('Rules', rules),
    labelled('With labels', labels),
    labelled('To', to),
    labelled('Encoding', encoding),
    labelled('Send', from),
    h(
      'details',
      { class: 'fields' },
      h('summary', {}, 'More'),
      labelled('Headers', headers),
      labelled('Batch', batch),
      labelled('Lease', lease),
      labelled('Broker settings', config),
      ...texts.map(([title, control]) => labelled(title, control)),
    ),
    problem,
    h('div', { class: 'toolbar' }, add, outcome),
  );
  return card('Add a subscription', form);
}
