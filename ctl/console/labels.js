/* Labels as people type and read them: severity=high, tags=auth */
import { printable } from './format.js';

export const LABELS_EXAMPLE = 'severity=high, team=ops';

/**
 * @param {string} text
 * @returns {Map<string, string[]>} the values of each name
 */
export function parseLabels(text) {
  const labels = new Map();
  for (const part of (text.match(/(?:"[^"]*"|[^,])+/g) ?? []).filter(piece => piece.trim())) {
    const [, name, value] = part.match(/^\s*([^=\s][^=]*?)\s*=\s*(\S.*?)\s*$/) || [];
    if (!name) throw new Error(`Write each label as NAME=VALUE, such as severity=high, not “${part.trim()}”.`);
    labels.set(name, [...(labels.get(name) || []), value.replace(/^"(.*)"$/, '$1')]);
  }
  return labels;
}

/** @param {Record<string, unknown>} labels */
export function labelsText(labels = {}) {
  const pairs = Object.entries(labels).flatMap(([name, values]) => [values].flat().map(value => `${name}=${value}`));
  return printable(pairs.join(', '));
}
