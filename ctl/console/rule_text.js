/* Writes the RDL for what the form says. */
import { isKeyword } from './code.js';

/** @typedef {{name: string, kind: string}} Field */
/** @typedef {{field: Field, test: string, value: string}} Condition */

/**
 * @typedef {object} Design
 * @property {string} name
 * @property {string} type
 * @property {string} shape "each", "count", "period", "session", "absence" or "repeated"
 * @property {string[]} reported
 * @property {Condition[]} conditions
 * @property {string} joiner "and" or "or"
 * @property {string} key what events are grouped or paired by, or ""
 * @property {string} count
 * @property {string} within
 * @property {string} expected the type that should follow
 * @property {string} expectedKey
 * @property {string} suppress
 * @property {string} emit
 */

/** @param {string} kind */
export function testsFor(kind) {
  if (kind === 'bool') return ['is true', 'is false', 'exists'];
  return kind === 'string'
    ? ['==', '!=', 'contains', 'startsWith', 'endsWith', 'matches', 'exists']
    : ['>', '>=', '<', '<=', '==', '!=', 'exists'];
}

/** @param {string} test */
export const takesValue = test => !['is true', 'is false', 'exists'].includes(test);

/** @param {string} name */
const spell = name => (/^[A-Za-z_]\w*$/.test(name) && !isKeyword(name) ? name : `\`${name}\``);

/** @param {string} name */
const attribute = (name, variable = 'e') => `${variable}.${spell(name)}`;

/** @param {Condition} condition */
function conditionText({ field, test, value }) {
  const left = attribute(field.name);
  if (!takesValue(test)) return test === 'exists' ? `exists ${left}` : `${left} == ${test === 'is true'}`;
  if (test === 'matches')
    return `${left} matches /${value.replace(/\\.|\//g, found => (found === '/' ? '\\/' : found))}/`;
  /* What is not a number is quoted, so that the compiler says that it cannot be compared with one. */
  const isNumber = field.kind !== 'string' && /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(value.trim());
  return `${left} ${test} ${isNumber ? value.trim() : JSON.stringify(value)}`;
}

/** @param {Design} design */
function patternText({ shape, type, count, expected }) {
  const first = `${spell(type)} e`;
  if (shape === 'absence') return `${first} -> not ${spell(expected)} f`;
  return shape === 'repeated' ? `${first}{${count},} -> ${spell(expected)} f` : first;
}

/** @param {Design} design */
function itemsText({ shape, reported }) {
  /* A repeated variable stands for several events, so its attributes are those of the last. */
  if (shape === 'repeated')
    return [...reported.map(name => `last(${attribute(name)}) as ${spell(name)}`), 'count(e) as events'].join(', ');
  const counts = shape !== 'each' && shape !== 'absence';
  return [...reported.map(name => attribute(name)), ...(counts ? ['count() as events'] : [])].join(', ') || '*';
}

/** @param {Design} design */
export function ruleText(design) {
  const { shape, key } = design;
  const isSequence = shape === 'absence' || shape === 'repeated';
  const finished = design.conditions.filter(
    ({ field, test, value }) => value || field.kind === 'string' || !takesValue(test),
  );
  const own = finished.map(conditionText).join(` ${design.joiner} `);
  const pairing =
    isSequence && key && design.expectedKey ? `${attribute(design.expectedKey, 'f')} == ${attribute(key)}` : '';
  const where = [pairing, pairing && design.joiner === 'or' && finished.length > 1 ? `(${own})` : own]
    .filter(Boolean)
    .join(' and ');
  const window = shape === 'period' ? 'every' : shape === 'session' ? 'session' : 'within';
  return [
    `rule ${spell(design.name || 'new_rule')}`,
    `onEvent ${patternText(design)}`,
    `getData ${itemsText(design)}`,
    where && `where ${where}`,
    shape !== 'each' && `${window} ${design.within}`,
    shape !== 'each' && !isSequence && key && `groupBy ${attribute(key)}`,
    shape === 'count' && `having count() >= ${design.count}`,
    shape === 'repeated' && 'consume e',
    design.suppress && `suppress ${design.suppress}`,
    design.emit && `emit ${spell(design.emit)}`,
  ]
    .filter(Boolean)
    .join('\n  ');
}
