/* Writes the RDL for what the form says. */
import { isKeyword } from './code.js';
import { parseLabels } from './labels.js';

/** Stands for what the form lacks. It does not compile, so a rule cannot be saved without that part. */
const MISSING = '?';
const NUMBER = /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i;
const BARE_LABEL = /^(0|[1-9]\d{0,8}|true|false)$/;
const WITHOUT_VALUE = new Map([
  ['is true', '== true'],
  ['is false', '== false'],
  ['is empty', '== ""'],
  ['is not empty', '!= ""'],
]);

/** @typedef {import('./types.js').Field} Field */
/** @typedef {{field: Field, test: string, value: string}} Condition */

/**
 * @typedef {object} Design
 * @property {string} name
 * @property {string} type
 * @property {string} shape "each", "count", "period", "session", "absence" or "repeated"
 * @property {Field[]} reported
 * @property {Condition[]} conditions
 * @property {string} joiner "and" or "or"
 * @property {Field | undefined} key what events are grouped or paired by
 * @property {string} count
 * @property {string} within
 * @property {string} expected the type that should follow
 * @property {Field | undefined} expectedKey
 * @property {string} suppress
 * @property {string} emit
 * @property {string} labels
 */

/** @param {string} kind */
export function testsFor(kind) {
  if (kind === 'bool') return ['is true', 'is false', 'exists'];
  if (kind === 'list') return ['contains', 'exists'];
  if (kind === 'object') return ['exists'];
  return kind === 'string'
    ? ['==', '!=', 'contains', 'startsWith', 'endsWith', 'matches', 'exists', 'is empty', 'is not empty']
    : ['>', '>=', '<', '<=', '==', '!=', 'exists'];
}

/** @param {string} test */
export const takesValue = test => test !== 'exists' && !WITHOUT_VALUE.has(test);

/** @param {string} name */
const spell = name => (/^[A-Za-z_]\w*$/.test(name) && !isKeyword(name) ? name : `\`${name}\``);

/** @param {Field} field */
const attribute = (field, variable = 'e') => [variable, ...field.path.map(spell)].join('.');

/**
 * What a condition still needs, or "".
 * @param {Condition} condition
 */
function lack({ field, test, value }) {
  if (!takesValue(test)) return '';
  if (['string', 'list'].includes(field.kind)) return value ? '' : 'a value';
  return NUMBER.test(value.trim()) ? '' : 'a number';
}

/** @param {Condition} condition */
function conditionText(condition) {
  const { field, test, value } = condition;
  const left = attribute(field);
  if (!takesValue(test)) return test === 'exists' ? `exists ${left}` : `${left} ${WITHOUT_VALUE.get(test)}`;
  if (lack(condition)) return `${left} ${test} ${MISSING}`;
  if (test === 'matches')
    return `${left} matches /${value.replace(/\\.|\//g, found => (found === '/' ? '\\/' : found))}/`;
  const isNumber = field.kind !== 'string' && NUMBER.test(value.trim());
  return `${left} ${test} ${isNumber ? value.trim() : JSON.stringify(value)}`;
}

/** @param {string} text */
function labelsClause(text) {
  try {
    const labels = [...parseLabels(text)].map(([name, values]) => {
      const literals = values.map(value => (BARE_LABEL.test(value) ? value : JSON.stringify(value)));
      return `${spell(name)} = ${literals.length > 1 ? `(${literals.join(', ')})` : literals[0]}`;
    });
    return labels.length > 0 && `labels ${labels.join(', ')}`;
  } catch (malformed) {
    return `labels ${MISSING}`;
  }
}

/** @param {Design} design */
const isSequence = ({ shape }) => shape === 'absence' || shape === 'repeated';

/**
 * What the user has yet to fill in, as sentences.
 * @param {Design} design
 */
export function omissions(design) {
  return [
    ...design.conditions
      .filter(lack)
      .map(condition => `The condition on ${condition.field.name} needs ${lack(condition)}. Give one, or remove it.`),
    isSequence(design) && design.key && !design.expectedKey && `Say which attribute of ${design.expected} to pair by.`,
    labelsClause(design.labels) === `labels ${MISSING}` && 'Write each label as NAME=VALUE.',
  ].filter(Boolean);
}

/**
 * Without it, one key's notification would suppress those of all the others.
 * @param {Design} design
 */
function groupingText(design) {
  const { shape, key, expectedKey, suppress } = design;
  if (!key || (!suppress && (shape === 'each' || isSequence(design)))) return '';
  return `groupBy ${shape === 'repeated' && expectedKey ? attribute(expectedKey, 'f') : attribute(key)}`;
}

/** @param {Design} design */
function patternText({ shape, type, count, expected }) {
  const first = `${spell(type)} e`;
  if (shape === 'absence') return `${first} -> not ${spell(expected)} f`;
  return shape === 'repeated' ? `${first}{${count},} -> ${spell(expected)} f` : first;
}

/** @param {Design} design */
function itemsText({ shape, reported }) {
  const total = reported.some(({ path }) => path[path.length - 1] === 'events') ? 'event_count' : 'events';
  /* A repeated variable stands for several events, so its attributes are those of the last. */
  if (shape === 'repeated')
    return [
      ...reported.map(field => `last(${attribute(field)}) as ${spell(field.path.join('_'))}`),
      `count(e) as ${total}`,
    ].join(', ');
  const counts = shape !== 'each' && shape !== 'absence';
  return [...reported.map(field => attribute(field)), ...(counts ? [`count() as ${total}`] : [])].join(', ') || '*';
}

/** @param {Design} design */
export function ruleText(design) {
  const { shape, key, expectedKey, conditions } = design;
  const own = conditions.map(conditionText).join(` ${design.joiner} `);
  const pairing =
    isSequence(design) && key && `${expectedKey ? attribute(expectedKey, 'f') : MISSING} == ${attribute(key)}`;
  const where = [pairing, pairing && design.joiner === 'or' && conditions.length > 1 ? `(${own})` : own]
    .filter(Boolean)
    .join(' and ');
  const window = shape === 'period' ? 'every' : shape === 'session' ? 'session' : 'within';
  return [
    `rule ${spell(design.name || 'new_rule')}`,
    `onEvent ${patternText(design)}`,
    `getData ${itemsText(design)}`,
    where && `where ${where}`,
    shape !== 'each' && `${window} ${design.within}`,
    groupingText(design),
    shape === 'count' && `having count() >= ${design.count}`,
    shape === 'repeated' && 'consume e',
    design.suppress && `suppress ${design.suppress}`,
    design.emit && `emit ${spell(design.emit)}`,
    labelsClause(design.labels),
  ]
    .filter(Boolean)
    .join('\n  ');
}
