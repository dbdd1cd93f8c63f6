/* Numbers, times and users' text, for people. */

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const grouped = new Intl.NumberFormat('en');

/** @param {number} number */
export const brief = number => compact.format(number);

/** @param {number} number */
export const exact = number => grouped.format(number);

/** @param {number} fraction */
export const percent = fraction => `${(100 * fraction).toFixed(1)}%`;

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun, plural = `${noun}s`) => `${exact(count)} ${count === 1 ? noun : plural}`;

/**
 * @param {number} number
 * @param {number} step
 * @param {string[]} units
 */
function scaled(number, step, units) {
  let unit = 0;
  for (; number >= 999.5 && unit + 1 < units.length; unit++) number /= step;
  return `${Number(number.toPrecision(3))} ${units[unit]}`;
}

/** @param {number} count */
export const bytes = count => scaled(count, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);

/** @param {number | null} nanoseconds */
export function duration(nanoseconds) {
  if (nanoseconds === null) return '–';
  const minutes = nanoseconds / 60e9;
  if (minutes < 10) return scaled(nanoseconds, 1000, ['ns', 'µs', 'ms', 's']);
  return minutes < 120 ? `${Math.round(minutes)} min` : `${exact(Math.round(minutes / 60))} h`;
}

/** @param {string | null | undefined} time in ISO 8601 */
export const moment = time => (time ? time.replace(/T(.{8}).*/, ' $1') : '–');

/** @param {number} time in milliseconds since 1970 */
export const timeOfDay = time => new Date(time).toISOString().slice(11, 19);

/**
 * Spells out the characters that would be invisible, or would reorder the text around them.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    c => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/**
 * As `printable`, but lines and indentation stay.
 * @param {string} text
 */
export const printableLines = text => text.replace(/\r\n/g, '\n').replace(/[^\n\t]+/g, printable);

/** @param {{name: string, owner?: string | null}} rule */
export const ruleTitle = ({ name, owner }) => printable(owner ? `${name} of ${owner}` : name);

/** @param {{name: string, kind: string}[]} fields */
export const fieldsText = fields => fields.map(({ name, kind }) => `${name} ${kind}`).join(', ');
