import { getJson, messageOf } from './api.js';
import { codeArea } from './code.js';
import { button, card, fill, h, link, problemLine, setText, toolbar } from './dom.js';
import { counted, printable } from './format.js';
import { poll } from './poll.js';
import { ruleForm } from './rule_form.js';
import { trial } from './trial.js';
import { rulePath } from './view_rule.js';

const TYPING_MS = 250;
const RETRY_MS = 2000;
const DRAFT_KEY = 'trawl.draft';
const MOST_DRAFTED = 1000000;
const EXAMPLE = 'rule too_hot\n  onEvent Temperature t\n  getData t.room, t.value\n  where t.value > 35';

/** @typedef {import('./code.js').Diagnostic} Diagnostic */
/**
 * @typedef {{diagnostics: Diagnostic[], warnings: Diagnostic[], rules: number, types: number, taken: string[]}} Verdict
 */
/** @typedef {ReturnType<typeof codeArea>} Code */

/**
 * Compiles the text whenever typing pauses.
 * @param {AbortSignal} signal
 * @param {Code} code
 */
function checker(signal, code) {
  const findings = h('ul', { class: 'findings', 'aria-live': 'polite' });
  const problem = problemLine();
  let checked = '';
  let timer = 0;

  /** @type {(kind: string) => (diagnostic: Diagnostic) => HTMLElement} */
  const finding = kind => diagnostic =>
    h(
      'li',
      { class: kind },
      button(`${diagnostic.line}:${diagnostic.column}`, () => code.goTo(diagnostic)),
      printable(diagnostic.message),
    );

  const check = poll(RETRY_MS, signal, problem, async run => {
    const text = code.input.value;
    if (text === checked) return;
    /** @type {Verdict} */
    const { diagnostics, warnings, rules, types, taken } = await getJson('v1/rules/check', { body: text, signal: run });
    if (text !== code.input.value) return;
    checked = text;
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
      taken.length > 0 && h('li', {}, `Already live: ${printable(taken.join(', '))}.`),
    );
  });
  code.input.addEventListener('input', () => {
    checked = '\n';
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
  const panel = h('div', {}, h('p', { class: 'empty' }, 'Loading…'));
  const problem = problemLine();
  let written = '';
  let known = '';

  /** @param {string} text */
  function write(text) {
    written = text;
    code.write(text);
  }

  poll(RETRY_MS, signal, problem, async run => {
    if (written || panel.contains(document.activeElement)) return;
    const { types } = await getJson('v1/types', { signal: run });
    if (JSON.stringify(types) === known) return;
    known = JSON.stringify(types);
    if (!types.length) {
      fill(
        panel,
        h(
          'p',
          { class: 'empty' },
          'Declare a type to get a form for it, as in ',
          h('code', {}, 'event Temperature (room string, value number)'),
        ),
      );
      return;
    }
    const form = ruleForm(types, text => (code.input.value === written || !code.input.value.trim()) && write(text));
    fill(
      panel,
      form.element,
      h(
        'div',
        { class: 'toolbar' },
        button('Replace the text with this rule', () => write(form.read())),
      ),
    );
  });
  return card('Form', problem, panel);
}

/**
 * @param {Code} code
 * @param {boolean} replacing
 */
function saver(code, replacing) {
  const replace = h('input', { type: 'checkbox', checked: replacing });
  const outcome = h('span', { role: 'status' });
  const problem = problemLine();
  let saving = false;

  async function save() {
    if (saving) return;
    saving = true;
    setText(problem, '');
    setText(outcome, 'Saving…');
    try {
      const counts = await getJson(`v1/rules?replace=${replace.checked}`, { body: code.input.value });
      const parts = ['added', 'replaced', 'unchanged']
        .filter(word => counts[word])
        .map(word => `${counted(counts[word], 'rule')} ${word}`);
      fill(
        outcome,
        `Saved: ${parts.join(', ') || counted(counts.types, 'declaration')}. `,
        h('a', { href: link('rules') }, 'Show the rules'),
      );
      /** @type {{rule: string, message: string}[]} */
      const losses = counts.state?.losses ?? [];
      setText(problem, losses.map(loss => `The rule ${loss.rule} lost state: ${loss.message}.`).join(' '));
    } catch (failure) {
      setText(outcome, '');
      setText(problem, messageOf(failure));
    }
    saving = false;
  }

  code.input.addEventListener('input', () => saving || [outcome, problem].forEach(line => setText(line, '')));
  return h(
    'div',
    {},
    problem,
    h(
      'div',
      { class: 'toolbar' },
      button('Save', save, 'primary'),
      h('label', {}, replace, ' Replace rules and types of the same name'),
      outcome,
    ),
  );
}

/** @type {import('./main.js').View} */
export function editor({ parameters, signal }) {
  const edited = parameters.get('rule');
  const code = codeArea('Rule text');
  code.input.placeholder = EXAMPLE;
  const problem = problemLine();
  const rehearsal = trial(signal, () => code.input.value);
  const text = card('RDL', code.element, checker(signal, code), saver(code, edited !== null));
  code.input.addEventListener(
    'keydown',
    event => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && rehearsal.run(),
  );

  /* What is being written outlasts a visit to another view. */
  const draftKey = edited === null ? DRAFT_KEY : `${DRAFT_KEY}.${edited}`;
  const draft = JSON.parse(sessionStorage.getItem(draftKey) || '{}');
  let original = '';
  code.input.addEventListener(
    'input',
    () =>
      code.input.value.length <= MOST_DRAFTED &&
      sessionStorage.setItem(draftKey, JSON.stringify({ original, text: code.input.value })),
  );
  if (edited === null) {
    code.write(draft.text || '');
  } else {
    getJson(rulePath(edited, null), { signal }).then(
      ({ source }) => {
        original = source;
        code.write(draft.original === source ? draft.text : source);
      },
      failure => setText(problem, messageOf(failure)),
    );
  }
  return [
    toolbar(edited === null ? 'New rule' : `Edit ${printable(edited)}`),
    problem,
    edited === null ? h('div', { class: 'columns editor' }, formPanel(signal, code), text) : text,
    rehearsal.element,
  ];
}
