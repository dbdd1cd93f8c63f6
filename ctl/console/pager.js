/* Search boxes and page buttons. What they are set to is kept in the view's address, so that going back finds it. */
import { button, h, link, setText } from './dom.js';
import { counted, exact } from './format.js';

const TYPING_MS = 200;

/** @typedef {import('./main.js').Visit} Visit */

/**
 * @param {Visit} visit
 * @param {string} name
 * @param {string} value
 */
function remember({ name: view, parameters, signal }, name, value) {
  parameters.set(name, value);
  if (!signal.aborted) history.replaceState(null, '', link(view, Object.fromEntries(parameters)));
}

/**
 * @param {Visit} visit
 * @param {string} name of the parameter
 * @param {string} purpose
 * @param {() => void} changed called when typing pauses
 */
export function searchBox(visit, name, purpose, changed) {
  const value = visit.parameters.get(name) || '';
  const search = h('input', { type: 'search', name, placeholder: `${purpose}  ( / )`, 'aria-label': purpose, value });
  let timer = 0;
  search.addEventListener('input', () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (visit.signal.aborted) return;
      remember(visit, name, search.value);
      changed();
    }, TYPING_MS);
  });
  return search;
}

/**
 * For routes that take `contains` and `after`.
 * @param {Visit} visit
 * @param {number} limit
 * @param {() => void} changed
 */
export function rulePager(visit, limit, changed) {
  /** The id that each page so far begins after. */
  let starts = [0, ...(visit.parameters.get('after')?.match(/\d+/g) ?? []).map(Number)];
  /** Of the page that is open, or 0 until that has come. */
  let lastId = 0;
  const search = searchBox(visit, 'contains', 'Find by name', () => turnTo([0]));
  const place = h('span', { class: 'muted' });

  /** @param {number[]} pages */
  function turnTo(pages) {
    starts = pages;
    lastId = 0;
    remember(visit, 'after', starts.slice(1).join('-'));
    changed();
  }

  const previous = button('Previous', () => turnTo(starts.slice(0, Math.max(starts.length - 1, 1))));
  const next = button('Next', () => lastId > starts[starts.length - 1] && turnTo([...starts, lastId]));
  previous.hidden = next.hidden = true;

  return {
    controls: [search, h('span', { class: 'spacer' }), place, previous, next],
    parameters: () => ({ contains: search.value.trim(), after: starts[starts.length - 1], limit }),
    whenEmpty: () =>
      search.value ? 'No rule has that in its name.' : 'There are no rules yet. Write one in the editor.',
    /**
     * @param {number} shown
     * @param {number} total
     * @param {number} last the greatest id shown
     */
    show(shown, total, last) {
      if (!shown && starts.length > 1) turnTo(starts.slice(0, -1));
      else lastId = last;
      /* Rules of earlier pages may have been removed since, so the count of pages gives only an estimate. */
      const passed = (starts.length - 1) * limit;
      const before = shown < limit ? total - shown : Math.min(passed, total - shown);
      setText(
        place,
        (shown < total ? `${exact(before + 1)}–${exact(before + shown)} of ` : '') + counted(total, 'rule'),
      );
      previous.hidden = next.hidden = shown === total && starts.length === 1;
      previous.disabled = starts.length === 1;
      next.disabled = shown < limit || passed + shown === total;
    },
  };
}
