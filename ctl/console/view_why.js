/* Why a rule did or did not match one event. */
import { reworded } from './advice.js';
import { getJson } from './api.js';
import { highlight } from './code.js';
import { actionButton, attempt, card, fill, h, labelled, link, problemLine, query, toolbar } from './dom.js';
import { counted, printable } from './format.js';
import { valuesText } from './matches.js';
import { rulePath } from './view_rule.js';

const RESULTS = new Map([
  ['true', ['good', 'holds']],
  ['false', ['bad', 'fails']],
]);

/**
 * @typedef {object} Condition
 * @property {string} test
 * @property {string} result
 * @property {Record<string, unknown>} values
 * @property {number} depth inside and, or and not
 * @property {string} [cause] of an unknown result
 * @property {string} [event] the partner that was tested
 * @property {number} [parts_omitted]
 */
/** @typedef {{matched: boolean, summary: string, conditions: Condition[], notes: string[]}} Explanation */

/** @param {Condition} condition */
function conditionRow({ test, result, values, depth, cause, event, parts_omitted: omitted }) {
  const [tone, word] = RESULTS.get(result) ?? ['caution', result];
  const remarks = [cause, event && `tested on event ${event}`, omitted && `${counted(omitted, 'part')} not shown`];
  const condition = h('td', { class: 'long' }, h('code', {}, ...highlight(printable(test))));
  condition.style.paddingLeft = `${8 + 20 * depth}px`;
  return h(
    'tr',
    {},
    h('td', { class: tone }, word),
    condition,
    h('td', { class: 'long' }, h('code', {}, ...valuesText(values))),
    h('td', { class: 'long muted' }, printable(remarks.filter(Boolean).join('; '))),
  );
}

/** @param {Explanation} explanation */
function answerCard({ matched, summary, conditions, notes }) {
  const titles = ['Result', 'Condition', 'Values', 'Note'].map(title => h('th', { scope: 'col' }, title));
  const table = h('table', {}, h('thead', {}, h('tr', {}, ...titles)), h('tbody', {}, ...conditions.map(conditionRow)));
  return card(
    'Answer',
    h('p', { class: matched ? 'good' : 'caution', role: 'status' }, printable(reworded(summary))),
    conditions.length > 0 && h('div', { class: 'scroll' }, table),
    ...notes.map(note => h('p', {}, printable(reworded(note)))),
  );
}

/**
 * Whether each line is a whole event, unlike those of one that is spread over several.
 * @param {string} text
 */
const isEventPerLine = text => text.split(/\s*\n\s*/).every(line => /^[{(].*[})]$/.test(line));

/** @type {import('./main.js').View} */
export function why({ parameters, signal }) {
  const owner = parameters.get('owner');
  const rule = h('input', { name: 'rule', value: parameters.get('name') || '' });
  const event = h('textarea', {
    name: 'event',
    class: 'plain',
    rows: 3,
    spellcheck: 'false',
    placeholder: 'The id of a logged event, or an event such as {"type":"Order","id":7}, with any partners below it',
  });
  event.value = parameters.get('event') || '';
  const answer = h('div');
  const problem = problemLine();
  let asking = new AbortController();
  signal.addEventListener('abort', () => asking.abort());

  /* An answer, or a refusal, is of one rule and one event. */
  function forget() {
    asking.abort();
    for (const element of [answer, problem]) fill(element);
  }

  async function ask() {
    forget();
    const { signal: own } = (asking = new AbortController());
    const [name, text] = [rule.value, event.value.trim()];
    if (!name || !text) throw new Error('Give a rule, and an event or its id.');
    const id = /^\d+(\.\w+)+$/.test(text) ? text : null;
    history.replaceState(null, '', link('why', { name, owner, event: id }));
    const path = rulePath(name, null, '/why') + query({ owner, event: id });
    const type = isEventPerLine(text) ? 'application/x-ndjson' : undefined;
    try {
      fill(answer, answerCard(await getJson(path, { body: id ? undefined : text, type, signal: own, exact: true })));
    } catch (failure) {
      if (!own.aborted) throw failure;
    }
  }

  const submit = actionButton('Explain', problem, ask);
  submit.type = 'submit';
  submit.classList.add('primary');
  if (event.value) attempt(problem, ask);
  return [
    toolbar('Why did it match, or not?'),
    h(
      'form',
      { class: 'card fields', onsubmit: sent => sent.preventDefault(), oninput: forget },
      labelled('Rule', rule),
      labelled('Event', event),
      h('div', { class: 'toolbar' }, submit, h('span', { class: 'muted' }, 'Nothing is published or changed.')),
    ),
    problem,
    answer,
  ];
}
