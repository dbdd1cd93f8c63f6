import { reworded } from './advice.js';
import { getJson, getLines, isMissing } from './api.js';
import { caller } from './caller.js';
import { highlight } from './code.js';
import { actionButton, ask, attempt, card, clearAfter, fill, h, labelled, leaveFor, link, loadingNote } from './dom.js';
import { problemLine, query, setText, toolbar } from './dom.js';
import { bytes, counted, exact, fieldsText, moment, printable, printableLines } from './format.js';
import { searchBox } from './pager.js';
import { poll } from './poll.js';
import { liveTable } from './table.js';

const INTERVAL_MS = 2000;
const MOST_SHOWN = 200;
const EXPIRES = 'trawl:expires';

/** @typedef {{name: string, kind: string}} Column */
/** @typedef {{name: string, columns: Column[], rows: number, memory: number, source: string}} Table */
/** @typedef {Record<string, any>} Row */

/** @type {import('./main.js').View} */
export function tables({ signal }) {
  /** @type {import('./table.js').Column<Table>[]} */
  const columns = [
    { title: 'Table', text: ({ name }) => name, href: ({ name }) => link('table', { name }) },
    { title: 'Columns', text: one => fieldsText(one.columns), long: true },
    { title: 'Rows', text: ({ rows }) => exact(rows), numeric: true },
    { title: 'Memory', text: ({ memory }) => bytes(memory), numeric: true },
  ];
  const list = liveTable(columns, ({ name }) => name);
  const problem = problemLine();
  poll(INTERVAL_MS, signal, problem, async run =>
    list.show(
      (await getJson('v1/tables', { signal: run })).tables,
      'There are no tables. One is declared in the editor, as in: table Blocked (net network, reason string)',
    ),
  );
  return [toolbar('Tables'), problem, h('div', { class: 'card' }, list.element)];
}

/** @param {unknown} value */
const cellText = value => (typeof value === 'string' ? value : JSON.stringify(value ?? undefined) ?? '');

/**
 * A number is passed on as it was typed, so that it keeps all its digits. trawld says when a cell does not fit.
 * @param {Column} column
 * @param {string} text
 */
function cellJson({ name, kind }, text) {
  const isBare = !['string', 'network'].includes(kind) && /^(-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?|true|false)$/.test(text);
  return `${JSON.stringify(name)}:${isBare ? text : JSON.stringify(text)}`;
}

/**
 * @param {Table} table
 * @param {string} path of its rows
 * @param {() => void} changed
 */
function changeCards({ name, columns }, path, changed) {
  const cells = columns.map(column => h('input', { name: column.name, placeholder: column.kind }));
  const ttl = h('input', { name: EXPIRES, placeholder: 'such as 1h, or leave it empty' });
  const file = h('input', { type: 'file', 'aria-label': 'File of rows' });
  const [putProblem, loadProblem] = [problemLine(), problemLine()];
  const [putOutcome, outcome] = [h('span', { role: 'status' }), h('span', { role: 'status' })];
  const put = actionButton('Put the row', putProblem, async () => {
    setText(putOutcome, '');
    const texts = cells.map(cell => cell.value.trim());
    if (!texts[0]) throw new Error(`Give the key, ${columns[0].name}.`);
    const body = `{${columns.flatMap((column, i) => (texts[i] ? cellJson(column, texts[i]) : []))}}`;
    await clearAfter(form, getJson(path + query({ ttl: ttl.value.trim() }), { body }));
    setText(putOutcome, printable(`The row ${texts[0]} was put.`));
    changed();
  });
  put.type = 'submit';
  const form = h(
    'form',
    { class: 'fields', onsubmit: event => event.preventDefault() },
    ...columns.map((column, i) => labelled(printable(column.name), cells[i])),
    labelled('Expires after', ttl),
    putProblem,
    h('div', { class: 'toolbar' }, put, putOutcome),
  );

  /**
   * @param {string} question
   * @param {Blob | string} body
   */
  async function replaceRows(question, body) {
    if (!ask(question)) return;
    setText(outcome, '');
    const { rows, warnings } = await getJson(path, { method: 'PUT', body });
    setText(outcome, printable([`It now has ${counted(rows, 'row')}.`, ...warnings.map(reworded)].join(' ')));
    changed();
  }

  const load = actionButton('Load', loadProblem, async () => {
    if (!file.files?.length) throw new Error('Choose a file first.');
    await replaceRows(`Replace all rows of ${name} with those of ${file.files[0].name}?`, file.files[0]);
  });
  const heading = `"${columns[0].name.replaceAll('"', '""')}"\n`;
  const clear = actionButton('Remove all rows', loadProblem, () => replaceRows(`Remove all rows of ${name}?`, heading));
  return [
    card('Add or replace a row', form),
    card(
      'Replace all rows',
      h('p', { class: 'muted' }, 'From CSV that begins with the columns’ names, or from JSON Lines.'),
      loadProblem,
      h('div', { class: 'toolbar' }, file, load, clear, outcome),
    ),
  ];
}

/**
 * @param {Table} table
 * @param {(key: string) => void} remove
 */
function rowTable({ columns }, remove) {
  const keyOf = (/** @type {Row} */ row) => cellText(row[columns[0].name]);
  /** @type {import('./table.js').Column<Row>[]} */
  const shown = columns.map(({ name }) => ({ title: printable(name), text: row => cellText(row[name]), long: true }));
  shown.push({ title: 'Expires, in UTC', text: row => moment(row[EXPIRES]) });
  if (caller.admin) shown.push({ title: '', text: () => 'Remove', act: row => remove(keyOf(row)), numeric: true });
  return liveTable(shown, keyOf);
}

/** @type {import('./main.js').View} */
export function table(visit) {
  const name = visit.parameters.get('name') || '';
  const path = `v1/tables/${encodeURIComponent(name)}`;
  const [problem, refusal] = [problemLine(), problemLine()];
  const [rowsCard, changes] = [h('div', { class: 'card' }, loadingNote()), h('div', { class: 'columns wide' })];
  const count = h('span', { class: 'muted' });
  const search = searchBox(visit, 'key', 'Look up a key', () => refresh());
  /** @type {{source: string, rows: ReturnType<typeof rowTable>} | undefined} */
  let built;

  /** @param {string} key */
  const remove = key =>
    ask(`Remove the row ${key}?`) &&
    attempt(refusal, () => getJson(`${path}/rows?key=${encodeURIComponent(key)}`, { method: 'DELETE' }).then(refresh));

  const refresh = poll(INTERVAL_MS, visit.signal, problem, async signal => {
    /** @type {Table} */
    const now = await getJson(path, { signal }).catch(failure => {
      if (isMissing(failure)) for (const part of ofLiveTable) part.hidden = true;
      throw failure;
    });
    for (const part of ofLiveTable) part.hidden = false;
    if (built?.source !== now.source) {
      built = { source: now.source, rows: rowTable(now, remove) };
      fill(rowsCard, h('pre', { class: 'source' }, ...highlight(printableLines(now.source))), built.rows.element);
      if (caller.admin) fill(changes, ...changeCards(now, `${path}/rows`, () => refresh()));
    }
    const key = search.value.trim();
    const { lines } = await getLines(`${path}/rows${query({ key, limit: MOST_SHOWN })}`, { signal, exact: true }).catch(
      failure => {
        if (isMissing(failure)) return { lines: [] };
        throw failure;
      },
    );
    setText(count, (lines.length < now.rows ? `${exact(lines.length)} of ` : '') + counted(now.rows, 'row'));
    built.rows.show(lines, key ? 'No row has that key.' : 'It has no rows.');
  });
  const drop = actionButton('Remove the table', refusal, async () => {
    if (!ask(`Remove the table ${name}, with its rows?`)) return;
    await getJson(path, { method: 'DELETE' });
    leaveFor(visit.signal, 'tables');
  });
  drop.classList.add('danger');
  const ofLiveTable = [search, count, drop, rowsCard, changes];
  return [
    toolbar(printable(name), search, h('span', { class: 'spacer' }), count, caller.admin && drop),
    problem,
    refusal,
    rowsCard,
    changes,
  ];
}
