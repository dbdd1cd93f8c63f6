/* RDL in colour, and a text area that shows it so, with errors and warnings underlined. */
import { fill, h } from './dom.js';

const KEYWORDS = new Set(
  (
    'rule event as extends onevent getdata where within groupby having suppress latest by and or not in ' +
    'contains startswith endswith matches exists true false table layout every events session consume emit only labels'
  ).split(' '),
);
const TOKEN =
  /(?<comment>(?:#|\/\/).*)|(?<literal>r"[^"\n]*"|r'[^'\n]*'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?<=(?:matches|,)\s{0,9})\/(?:\\.|[^/\\\n])+\/|\d[\w.]*)|(?<call>[a-z]+(?=\())|`.*?`|\.?[\p{L}\p{N}_]+/giu;
const MOST_COLOURED = 50000;

/** @typedef {{line: number, column: number, message: string}} Diagnostic from 1; the column counts characters */

/** @param {string} word */
export const isKeyword = word => KEYWORDS.has(word.toLowerCase());

/**
 * @param {string} text
 * @returns {(Node | string)[]}
 */
export function highlight(text) {
  const parts = [];
  let done = 0;
  for (const { 0: token, index = 0, groups = {} } of text.length > MOST_COLOURED ? [] : text.matchAll(TOKEN)) {
    const kind = isKeyword(token) ? 'keyword' : ['comment', 'literal', 'call'].find(group => groups[group]);
    if (!kind) continue;
    parts.push(text.slice(done, index), h('span', { class: kind }, token));
    done = index + token.length;
  }
  return [...parts, text.slice(done)];
}

/**
 * Where a diagnostic points, in the units that strings are indexed by.
 * @param {string} text
 * @param {Diagnostic} diagnostic
 */
function rangeOf(text, { line, column }) {
  const lines = text.split('\n', line);
  const own = lines.pop() || '';
  const within = [...own].slice(0, column - 1).join('').length;
  const start = lines.reduce((total, { length }) => total + length + 1, within);
  const [word] = own.slice(within).match(/^(?:r?"[^"]*"|r?'[^']*'|[\p{L}\p{N}_.]+|.)/u) || [''];
  return { start, end: start + word.length };
}

/** @param {string} label */
export function codeArea(label) {
  const input = h('textarea', { 'aria-label': label, spellcheck: 'false', autocapitalize: 'off', autocomplete: 'off' });
  /* Three layers with the same text: the underlines, the colours, and on top the text area, whose own text is clear. */
  const [marks, colours] = [h('pre', { class: 'marks', 'aria-hidden': 'true' }), h('pre', { 'aria-hidden': 'true' })];

  /**
   * @param {Diagnostic[]} errors
   * @param {Diagnostic[]} warnings which only a text with no errors has
   */
  function mark(errors, warnings = []) {
    const text = `${input.value} `;
    const kind = errors.length ? 'wrong' : 'doubtful';
    const ranges = [...errors, ...warnings].map(diagnostic => rangeOf(text, diagnostic));
    const parts = [];
    let done = 0;
    for (const { start, end } of ranges.sort((a, b) => a.start - b.start)) {
      if (start < done) continue;
      parts.push(text.slice(done, start), h('mark', { class: kind }, text.slice(start, end)));
      done = end;
    }
    fill(marks, ...parts, text.slice(done));
    input.setAttribute('aria-invalid', String(errors.length > 0));
  }

  function paint() {
    fill(colours, ...highlight(`${input.value} `));
    mark([]);
  }

  input.addEventListener('input', paint);
  return {
    element: h('div', { class: 'code' }, marks, colours, input),
    input,
    mark,
    /** @param {string} text */
    write(text) {
      input.value = text;
      input.dispatchEvent(new Event('input'));
    },
    /** @param {Diagnostic} diagnostic */
    goTo(diagnostic) {
      const { start, end } = rangeOf(input.value, diagnostic);
      input.focus();
      input.setSelectionRange(start, end);
    },
  };
}
