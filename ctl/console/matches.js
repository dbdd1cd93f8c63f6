/* Lists of matches. The live one asks for only the newest few, so a flood costs it no more than a trickle. */
import { ApiError, getJson, messageOf } from './api.js';
import { button, fill, h, link, loadingNote, problemLine, query, setText } from './dom.js';
import { counted, printable, printableLines, ruleTitle } from './format.js';
import { poll } from './poll.js';

const GAP_MEANING = 'Input may have been lost in the span of this match';
const INTERVAL_MS = 500;
const BATCH = 50;
const MOST_ROWS = 300;
const MOST_EVENTS = 20;
const SEARCH_MS = 700;
const SUMMARY_CHARACTERS = 400;

/** @typedef {Record<string, unknown>} Values */
/**
 * @typedef {object} Match
 * @property {string} rule
 * @property {string} [owner]
 * @property {string} time
 * @property {string[]} events
 * @property {Values} data
 * @property {Values} [labels]
 * @property {boolean} [gap]
 * @property {string} token
 */
/** @typedef {{matches: Match[], complete: boolean, token: string, older?: string}} Latest */

/** @param {Values} data */
export function valuesText(data) {
  let room = SUMMARY_CHARACTERS;
  return Object.entries(data).flatMap(([name, value]) => {
    if (room <= 0) return [];
    const text = JSON.stringify(value).slice(0, room);
    room -= name.length + text.length;
    return [h('span', { class: 'muted' }, `${printable(name)} `), h('bdi', {}, printable(text)), '  '];
  });
}

/** @param {unknown} value */
const inFull = value => h('pre', {}, printableLines(JSON.stringify(value, null, 2)));

/**
 * One of the events behind a match, from the event log.
 * @param {string} id
 * @param {{name: string, owner?: string} | null} rule to ask why of
 */
function eventRow(id, rule) {
  const row = h('li', {}, `Reading event ${id}…`);
  getJson(`v1/events/${encodeURIComponent(id)}`, { exact: true }).then(
    ({ type, time, sender, attributes }) =>
      fill(
        row,
        h('b', {}, printable(type)),
        h('span', { class: 'muted' }, printable(` ${id}, at ${time}${sender ? `, from ${sender}` : ''} `)),
        rule && h('a', { href: link('why', { ...rule, event: id }) }, 'Why?'),
        h('pre', {}, printable(JSON.stringify(attributes))),
      ),
    failure => fill(row, h('span', { class: 'muted' }, `Event ${id} cannot be shown: ${messageOf(failure)}`)),
  );
  return row;
}

/**
 * @param {Match} match
 * @param {boolean} live whether its rule is one that can be linked to
 */
export function matchRow(match, live, remark = '') {
  const rule = { name: match.rule, owner: match.owner };
  const whole = h('div');
  /* Afresh each time, since an event may have been out of reach before. */
  const open = (/** @type {{target: HTMLDetailsElement}} */ { target }) =>
    target.open &&
    fill(
      whole,
      inFull(match),
      live && h('a', { href: link('rule', rule) }, 'Show the rule'),
      h(
        'ol',
        { class: 'events', 'aria-label': 'Its events' },
        ...match.events.slice(0, MOST_EVENTS).map(id => eventRow(id, live ? rule : null)),
        match.events.length > MOST_EVENTS && h('li', {}, `And ${counted(match.events.length - MOST_EVENTS, 'other')}.`),
      ),
    );
  const time = match.time.replace(/T(.{8})\.?(\d{0,3})\d*Z/, (_, clock, part) => ` ${clock}.${part.padEnd(3, '0')}`);
  return h(
    'li',
    { class: 'match', 'data-token': match.token },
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
          remark && h('span', { class: 'label alarm' }, remark),
          !!match.gap && h('span', { class: 'gap', title: GAP_MEANING }, 'gap'),
          ...valuesText(match.data),
          !!match.labels && h('span', { class: 'label', title: 'Labels' }, ...valuesText(match.labels).slice(0, -1)),
        ),
      ),
      whole,
    ),
  );
}

/**
 * @param {AbortSignal} signal
 * @param {{rule?: string | null, owner?: string | null, label?: string[]}} filter
 */
export function liveMatches(signal, filter) {
  const list = h('ol', { class: 'matches' });
  const note = loadingNote();
  const problem = problemLine();
  let from = '';
  let paused = false;
  /** Where the search for older matches goes on, if there may be any. */
  let older = '';
  let searching = false;

  /**
   * @param {{from?: string, before?: string}} range
   * @param {AbortSignal} run
   * @returns {Promise<Latest>}
   */
  async function fetchLatest(range, run) {
    try {
      return await getJson(`v1/notifications/latest${query({ ...filter, ...range, limit: BATCH })}`, {
        signal: run,
        exact: true,
      });
    } catch (failure) {
      /* trawld has come back with another store. */
      if (failure instanceof ApiError && failure.code === 'bad_token') {
        from = older = '';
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

  /** @param {AbortSignal} run */
  async function addNewer(run) {
    const latest = await fetchLatest({ from }, run);
    const { matches, complete } = latest;
    const top = list.firstElementChild;
    if (!complete && top && (matches.length || !top.matches('.gap')))
      list.prepend(h('li', { class: 'gap' }, 'Matches came too fast to show, so some may be left out here.'));
    if (!top && latest.older) older = latest.older;
    list.prepend(...matches.map(match => matchRow(match, true)));
    while (list.children.length > MOST_ROWS) {
      const last = /** @type {HTMLElement} */ (list.lastElementChild);
      older = last.dataset.token ?? older;
      last.remove();
    }
    from = latest.token;
  }

  /**
   * A long search is spread over several runs, with rests between.
   * @param {AbortSignal} run
   */
  async function addOlder(run) {
    for (const end = performance.now() + SEARCH_MS; searching && performance.now() < end; ) {
      const latest = await fetchLatest({ before: older }, run);
      list.append(...latest.matches.map(match => matchRow(match, true)));
      older = latest.older ?? '';
      searching = Boolean(older) && !latest.matches.length;
    }
  }

  const pause = button('Pause', () => setPaused(!paused));
  const more = button('Show older matches', () => {
    searching = true;
    setPaused(true);
  });
  more.hidden = true;
  /* Whoever opens or tabs to a match wants it to stay where it is. */
  list.addEventListener('focusin', () => paused || setPaused(true));
  const refresh = poll(INTERVAL_MS, signal, problem, async run => {
    if (!paused || !from) await addNewer(run);
    searching = Boolean(older) && (searching || !list.firstChild);
    await addOlder(run);
    more.hidden = !older || searching;
    note.hidden = list.children.length > 0 && !searching;
    setText(note, searching ? 'Searching the stored matches…' : 'No such match is stored. New ones appear here.');
  });
  return { pause, element: h('div', {}, problem, list, note, more) };
}
