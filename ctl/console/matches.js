/* Lists of matches. The live one asks for only the newest few, so a flood costs it no more than a trickle. */
import { ApiError, getJson } from './api.js';
import { button, fill, h, link, problemLine, query, setText } from './dom.js';
import { printable, ruleTitle } from './format.js';
import { poll } from './poll.js';

const GAP_MEANING = 'Input may have been lost in the span of this match';
const INTERVAL_MS = 500;
const BATCH = 50;
const MOST_ROWS = 300;
const SUMMARY_CHARACTERS = 400;

/** @typedef {Record<string, unknown>} Values */
/** @typedef {{rule: string, owner?: string, time: string, data: Values, labels?: Values, gap?: boolean}} Match */

/** @param {Values} data */
function summary(data) {
  let room = SUMMARY_CHARACTERS;
  return Object.entries(data).flatMap(([name, value]) => {
    if (room <= 0) return [];
    const text = JSON.stringify(value).slice(0, room);
    room -= name.length + text.length;
    return [h('span', { class: 'muted' }, `${printable(name)} `), h('bdi', {}, printable(text)), '  '];
  });
}

/**
 * @param {Match} match
 * @param {boolean} live whether its rule is one that can be linked to
 */
export function matchRow(match, live) {
  const rule = { name: match.rule, owner: match.owner };
  const whole = h('div');
  const open = () =>
    fill(
      whole,
      h('pre', {}, JSON.stringify(match, null, 2).split('\n').map(printable).join('\n')),
      live && h('a', { href: link('rule', rule) }, 'Show the rule'),
    );
  const time = match.time.replace(/T(.{8})\.?(\d{0,3})\d*Z/, (_, clock, part) => ` ${clock}.${part.padEnd(3, '0')}`);
  return h(
    'li',
    { class: 'match' },
    h(
      'details',
      { ontoggle: open },
      h(
        'summary',
        {},
        h('time', { title: match.time }, time),
        h('b', {}, ruleTitle(rule)),
        h(
          'code',
          {},
          !!match.gap && h('span', { class: 'gap', title: GAP_MEANING }, 'gap'),
          ...summary(match.data),
          !!match.labels && h('span', { class: 'label', title: 'Labels' }, ...summary(match.labels).slice(0, -1)),
        ),
      ),
      whole,
    ),
  );
}

/**
 * @param {AbortSignal} signal
 * @param {{rule?: string | null, owner?: string | null}} filter
 */
export function liveMatches(signal, filter) {
  const list = h('ol', { class: 'matches' });
  const note = h('p', { class: 'empty' }, 'Loading…');
  const problem = problemLine();
  let from = '';
  let paused = false;

  /** @param {AbortSignal} run */
  async function fetchNewer(run) {
    try {
      return await getJson(`v1/notifications/latest${query({ ...filter, from, limit: BATCH })}`, {
        signal: run,
        exact: true,
      });
    } catch (failure) {
      /* trawld has come back with another store. */
      if (failure instanceof ApiError && failure.code === 'bad_token') {
        from = '';
        fill(list);
      }
      throw failure;
    }
  }

  /** @param {boolean} wanted */
  function setPaused(wanted) {
    paused = wanted;
    setText(pause, paused ? 'Resume' : 'Pause');
    refresh();
  }

  const pause = button('Pause', () => setPaused(!paused));
  /* Whoever opens or tabs to a match wants it to stay where it is. */
  list.addEventListener('focusin', () => setPaused(true));
  const refresh = poll(INTERVAL_MS, signal, problem, async run => {
    if (paused) return;
    /** @type {{matches: Match[], complete: boolean, token: string}} */
    const { matches, complete, token } = await fetchNewer(run);
    const gap = !complete && list.firstElementChild && !(!matches.length && list.firstElementChild.matches('.gap'));
    if (gap)
      list.prepend(h('li', { class: 'gap' }, 'Some matches may be left out here. trawlctl watch shows them all.'));
    list.prepend(...matches.map(match => matchRow(match, true)));
    while (list.children.length > MOST_ROWS) list.children[MOST_ROWS].remove();
    from = token;
    note.hidden = list.children.length > 0;
    setText(note, 'No recent matches. New ones appear here.');
  });
  return { pause, element: h('div', {}, problem, list, note) };
}
