/* Saving the editor's text. Nothing is replaced without a question, except the rule that was opened, as it was then. */
import { reworded } from './advice.js';
import { getJson, isMissing } from './api.js';
import { actionButton, ask, fill, h, link, problemLine, query, setText } from './dom.js';
import { counted, printable } from './format.js';
import { rulePath } from './view_rule.js';

const MOST_QUOTED = 600;
const MOST_NAMED = 10;
const MOST_TAKEN = 100; /* that a check lists */

/** @typedef {import('./view_editor.js').Verdict} Verdict */
/** @typedef {{name: string, source: string}} Opened the rule that is being edited, as the user last saw it */

/**
 * @param {string} name
 * @returns {Promise<{source: string} | null>}
 */
const liveRule = name =>
  getJson(rulePath(name, null)).catch(failure => {
    if (isMissing(failure)) return null;
    throw failure;
  });

/** @param {string[]} names */
export const namesText = names =>
  printable(names.slice(0, MOST_NAMED).join(', ')) + (names.length > MOST_NAMED ? ' and more' : '');

/**
 * @param {string} text
 * @param {Opened | null} opened
 * @returns {Promise<any>} trawld's answer, or null if the user thought better of it
 */
async function store(text, opened) {
  /** @type {Verdict} */
  const { diagnostics, taken, redeclared, digest } = await getJson('v1/rules/check', { body: text });
  if (diagnostics.length) throw new Error(`It does not compile: ${reworded(diagnostics[0].message)}`);
  const questions = [];
  const live = opened && (await liveRule(opened.name));
  if (opened && !live) questions.push(`${opened.name} has been removed since you opened it.`);
  if (live && live.source !== opened.source && (taken.includes(opened.name) || taken.length === MOST_TAKEN))
    questions.push(
      `${opened.name} has been changed since you opened it, and saving undoes that. It is now:\n\n` +
        live.source.slice(0, MOST_QUOTED),
    );
  const others = taken.filter(name => name !== opened?.name);
  if (others.length) questions.push(`This replaces what is live under the name ${namesText(others)}.`);
  if (redeclared.length) questions.push(`This changes the declaration of ${namesText(redeclared)}.`);
  if (questions.length && !ask(`${questions.join('\n\n')}\n\nSave it?`)) return null;
  /* The digest keeps out any change since the check, such as one made while the question was open. */
  return getJson(`v1/rules${query({ replace: 'true', if_digest: digest })}`, { body: text });
}

/**
 * @param {HTMLTextAreaElement} input
 * @param {Opened | null} opened
 * @param {(text: string) => void} saved
 */
export function saver(input, opened, saved) {
  const outcome = h('span', { role: 'status' });
  const problem = problemLine();

  /**
   * Takes the saved rule as the one that was opened, unless someone has changed it again already.
   * @param {Opened} rule
   * @param {string} text
   */
  async function follow(rule, text) {
    const live = await liveRule(rule.name);
    if (live && text.includes(live.source)) rule.source = live.source;
    else if (live) return `The live ${printable(rule.name)} is not part of this text, and stays as it is. `;
    return '';
  }

  const save = actionButton('Save', problem, async () => {
    const text = input.value;
    setText(outcome, 'Saving…');
    const counts = await store(text, opened).finally(() => setText(outcome, ''));
    if (!counts) return setText(outcome, 'Nothing was saved.');
    saved(text);
    const parts = ['added', 'replaced', 'unchanged']
      .filter(word => counts[word])
      .map(word => `${counted(counts[word], 'rule')} ${word}`);
    const remark = opened && (await follow(opened, text).catch(() => ''));
    save.disabled = text === input.value;
    fill(
      outcome,
      `Saved: ${parts.join(', ') || counted(counts.types, 'declaration')}. `,
      !counts.unchanged && remark,
      h('a', { href: link('rules') }, 'Show the rules'),
      ' · ',
      h('a', { href: link('editor') }, 'New rule'),
    );
    /** @type {{rule: string, message: string}[]} */
    const losses = counts.state?.losses ?? [];
    setText(problem, losses.map(loss => printable(`The rule ${loss.rule} lost state: ${loss.message}.`)).join(' '));
  });
  save.classList.add('primary');
  input.addEventListener('input', () => {
    save.disabled = false;
    for (const line of [outcome, problem]) setText(line, '');
  });
  return h('div', {}, problem, h('div', { class: 'toolbar' }, save, outcome));
}
