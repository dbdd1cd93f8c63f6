/* Runs rules over the event log, which adds and stores nothing. */
import { reworded } from './advice.js';
import { getLines, messageOf } from './api.js';
import { button, card, fill, h, problemLine, query, select, setText } from './dom.js';
import { counted, printable } from './format.js';
import { matchRow } from './matches.js';

const LIMIT = 100;
const INVITATION = 'See what it would have matched. Nothing is added or sent.';

/**
 * @param {AbortSignal} signal
 * @param {HTMLTextAreaElement} source
 */
export function trial(signal, source) {
  const since = select({ 'aria-label': 'How far back' }, [
    ['5m', 'the last 5 minutes'],
    ['1h', 'the last hour'],
    ['24h', 'the last day'],
    ['start', 'the whole log'],
  ]);
  const outcome = h('span', { class: 'muted', role: 'status' }, INVITATION);
  const problem = problemLine();
  const warning = h('p', { class: 'warning' });
  const list = h('ol', { class: 'matches' });
  let running = new AbortController();
  signal.addEventListener('abort', () => running.abort());

  /** @param {string} status */
  function reset(status) {
    running.abort();
    for (const element of [problem, warning, list]) fill(element);
    setText(outcome, status);
    stop.hidden = true;
  }

  async function run() {
    reset('Reading the event log…');
    const { signal: own } = (running = new AbortController());
    stop.hidden = false;
    try {
      const { lines } = await getLines(`v1/history${query({ since: since.value, limit: LIMIT })}`, {
        body: source.value,
        signal: own,
        exact: true,
      });
      const matches = lines.filter(line => 'rule' in line);
      const said = (/** @type {string} */ kind) =>
        lines
          .filter(line => kind in line)
          .map(line => printable(reworded(line[kind].message)))
          .join(' ');
      const found =
        matches.length === LIMIT ? `The first ${LIMIT} matches` : counted(matches.length, 'match', 'matches');
      reset(said('error') ? `${found} before it failed.` : `${found} in ${since.selectedOptions[0].text}.`);
      setText(problem, said('error'));
      setText(warning, said('warning'));
      fill(list, ...matches.map(match => matchRow(match, false)));
    } catch (failure) {
      if (own.aborted) return;
      reset('');
      setText(problem, messageOf(failure));
    }
  }

  /* A result is of one text and one period. */
  for (const control of [source, since]) control.addEventListener('input', () => reset(INVITATION));
  const stop = button('Stop', () => reset('Stopped.'));
  stop.hidden = true;
  const start = button('Try it on', run);
  start.title = 'Ctrl+Enter';
  return {
    run,
    element: card('Trial', h('div', { class: 'toolbar' }, start, since, stop, outcome), problem, warning, list),
  };
}
