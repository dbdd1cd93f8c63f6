/* The event types that a rule can be written for: those that are declared, and those that have been seen. */
import { getJson } from './api.js';

/** @typedef {{name: string, path: string[], kind: string}} Field */
/** @typedef {{name: string, fields: Field[], declared: boolean}} Type */

/**
 * @param {Record<string, any>} kinds
 * @param {string[]} within
 * @returns {Field[]}
 */
function flatten(kinds, within = []) {
  return Object.entries(kinds).flatMap(([name, kind]) => {
    const path = [...within, name];
    return typeof kind === 'string' ? [{ name: path.join('.'), path, kind }] : flatten(kind, path);
  });
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Type[]>}
 */
export async function seenTypes(signal) {
  const { types } = await getJson('v1/traffic', { signal });
  return Object.keys(types)
    .sort()
    .map(name => ({ name, fields: flatten(types[name]), declared: false }));
}

/**
 * Whether RDL can spell the name. A sender may use any.
 * @param {string} name
 */
const isWritable = name => /^[^`\p{Cc}]+$/u.test(name);

/**
 * The declared ones come first.
 * @param {AbortSignal} signal
 * @returns {Promise<Type[]>}
 */
export async function knownTypes(signal) {
  /** @type {{types: {name: string, kind: string, fields: {name: string, kind: string}[]}[]}} */
  const { types } = await getJson('v1/types', { signal });
  const declared = types
    .filter(({ kind }) => kind === 'event')
    .map(({ name, fields }) => ({ name, fields: fields.map(one => ({ ...one, path: [one.name] })), declared: true }));
  const names = new Set(declared.map(({ name }) => name));
  const seen = (await seenTypes(signal))
    .filter(({ name }) => !names.has(name) && isWritable(name))
    .map(type => ({ ...type, fields: type.fields.filter(({ path }) => path.every(isWritable)) }));
  return [...declared, ...seen];
}
