import { reworded } from './advice.js';
import { getJson } from './api.js';
import { caller } from './caller.js';
import { codeArea } from './code.js';
import { button, card, fill, h, link, loadingNote, problemLine, toolbar } from './dom.js';
import { counted, printable } from './format.js';
import { poll } from './poll.js';
import { ruleForm } from './rule_form.js';
import { namesText, saver } from './saver.js';
import { trial } from './trial.js';
import { knownTypes } from './types.js';
import { rulePath } from './view_rule.js';

const TYPING_MS = 250;
const RETRY_MS = 2000;
const TYPES_MS = 3000;
const RECHECK_MS = 4000;
const DRAFT_KEY = 'trawl.draft';
const MOST_DRAFTED = 1000000;
const EXAMPLE = 'rule too_hot\n  onEvent Temperature t\n  getData t.room, t.value\n  where t.value > 35';

/** @typedef {import('./code.js').Diagnostic} Diagnostic */
/**
 * @typedef {object} Verdict
 * @property {Diagnostic[]} diagnostics
 * @property {Diagnostic[]} warnings
 * @property {Diagnostic[]} cautions
 * @property {number} rules
 * @property {number} types
 * @property {string[]} taken
 * @property {string[]} redeclared
 * @property {string} digest
 */
/** @typedef {ReturnType<typeof codeArea>} Code */
/** @typedef {import('./saver.js').Opened} Opened */

/**
 * Compiles the text whenever typing pauses, and now and then, since the live rules and the types seen change too.
 * @param {AbortSignal} signal
 * @param {Code} code
 */
function checker(signal, code) {
  const findings = h('ul', { class: 'findings', 'aria-live': 'polite' });
  const problem = problemLine();
  let shown = '';
  let timer = 0;

  /** @type {(kind: string) => (diagnostic: Diagnostic) => HTMLElement} */
  const finding = kind => diagnostic =>
    h(
      'li',
      { class: kind },
      button(`${diagnostic.line}:${diagnostic.column}`, () => code.goTo(diagnostic)),
      printable(reworded(diagnostic.message)),
    );

  const check = poll(RECHECK_MS, signal, problem, async run => {
    const text = code.input.value;
    if (!text) return fill(findings);
    /** @type {Verdict} */
    const verdict = await getJson('v1/rules/check?traffic=true', { body: text, signal: run });
    const { diagnostics, rules, types, taken } = verdict;
    const warnings = [...verdict.warnings, ...verdict.cautions];
    if (text !== code.input.value || JSON.stringify(verdict) === shown) return;
    shown = JSON.stringify(verdict);
    findings.classList.remove('stale');
    code.mark(diagnostics, warnings);
    fill(
      findings,
      ...diagnostics.map(finding('error')),
      ...warnings.map(finding('caution')),
      rules + types > 0 &&
        h(
          'li',
          { class: 'good' },
          `It compiles: ${counted(rules, 'rule')}${types ? ` and ${counted(types, 'declaration')}` : ''}.`,
        ),
      taken.length > 0 && h('li', {}, `Already live: ${namesText(taken)}.`),
    );
  });
  code.input.addEventListener('input', () => {
    shown = '';
    findings.classList.add('stale');
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_MS);
  });
  return h('div', {}, problem, findings);
}

/**
 * The form writes the text until the user changes that, and then only when asked.
 * @param {AbortSignal} signal
 * @param {Code} code
 */
function formPanel(signal, code) {
  const panel = h('div', {}, loadingNote());
  const problem = problemLine();
  const detached = h('p', { class: 'warning', hidden: true }, 'You changed the text, so the form leaves it alone.');
  let written = '';
  /** @type {ReturnType<typeof ruleForm> | undefined} */
  let form;
  const isOwn = () => code.input.value === written || !code.input.value.trim();

  /** @param {string} text */
  function write(text) {
    written = text;
    code.write(text);
  }

  /** @param {string} text */
  function changed(text) {
    if (isOwn()) write(text);
    else detached.hidden = false;
  }

  code.input.addEventListener('input', () => isOwn() && (detached.hidden = true));
  poll(TYPES_MS, signal, problem, async run => {
    const types = await knownTypes(run);
    if (form) return form.offer(types);
    if (!types.length) {
      const declaration = h('code', {}, 'event Temperature (room string, value number)');
      const send = h('a', { href: link('input') }, 'Send an event');
      if (!panel.querySelector('a'))
        fill(panel, h('p', { class: 'empty' }, send, ' to get a form for its type, or declare one: ', declaration));
      return;
    }
    const { element, read } = (form = ruleForm(types, changed));
    const replace = button('Replace the text with this rule', () => write(read()));
    fill(panel, element, detached, h('div', { class: 'toolbar' }, replace));
  });
  return card('Form', problem, panel);
}

/**
 * Text that was not saved outlasts a visit to another view. It is offered, and never put in unasked.
 * @param {Code} code
 * @param {Opened | null} opened
 */
function drafts(code, opened) {
  const key = opened ? `${DRAFT_KEY}.${opened.name}` : DRAFT_KEY;
  /** @type {() => {text: string, source: string} | null} */
  const stored = () => JSON.parse(sessionStorage.getItem(key) || 'null');
  const draft = stored();
  const offer = h('p', { class: 'warning', hidden: true }, 'You have text here that was not saved. ');

  function restore() {
    offer.hidden = true;
    /* So that saving it asks first, if the rule has changed since it was written. */
    if (opened && draft) opened.source = draft.source;
    code.write(draft?.text ?? '');
  }

  /**
   * The user may have begun another text since, here or in a later visit, and that one stays.
   * @param {string | undefined} text
   */
  const drop = text => text === stored()?.text && sessionStorage.removeItem(key);

  function discard() {
    offer.hidden = true;
    drop(draft?.text);
  }

  function keep() {
    const text = code.input.value;
    if (text.trim() && text !== opened?.source.replace(/\r\n?/g, '\n') && text.length <= MOST_DRAFTED)
      sessionStorage.setItem(key, JSON.stringify({ text, source: opened?.source }));
    else sessionStorage.removeItem(key);
  }

  offer.append(button('Restore it', restore), ' ', button('Discard it', discard));
  return {
    offer,
    begin() {
      offer.hidden = !draft || draft.text === code.input.value;
      code.input.addEventListener('input', keep);
    },
    saved: drop,
  };
}

/** @type {import('./main.js').View} */
export function editor({ parameters, signal }) {
  const name = parameters.get('rule');
  const opened = name === null ? null : { name, source: '' };
  const code = codeArea('Rule text');
  const problem = problemLine();
  const rehearsal = trial(signal, code.input);
  const draft = drafts(code, opened);
  const saving = caller.admin
    ? saver(code.input, opened, draft.saved)
    : h('p', { class: 'muted' }, 'You can check and try rules here. Saving one needs a token with the role admin.');
  const text = card('RDL', code.element, checker(signal, code), saving);
  code.input.addEventListener(
    'keydown',
    event => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && rehearsal.run(),
  );
  if (opened) {
    text.hidden = rehearsal.element.hidden = true;
    poll(RETRY_MS, signal, problem, async run => {
      if (!text.hidden) return;
      opened.source = (await getJson(rulePath(opened.name, null), { signal: run })).source;
      code.write(opened.source);
      draft.begin();
      text.hidden = rehearsal.element.hidden = false;
    });
  } else {
    code.input.placeholder = EXAMPLE;
    draft.begin();
  }
  return [
    toolbar(opened ? `Edit ${printable(opened.name)}` : 'New rule'),
    problem,
    draft.offer,
    opened ? text : h('div', { class: 'columns editor' }, formPanel(signal, code), text),
    rehearsal.element,
  ];
}
