/* A form that makes a rule over a known type. */
import { button, fill, h, labelled, select, setText } from './dom.js';
import { printable } from './format.js';
import { LABELS_EXAMPLE } from './labels.js';
import { omissions, ruleText, takesValue, testsFor } from './rule_text.js';

const MOST_REPORTED = 12; /* of the attributes that were only seen, how many are ticked at first */
const DURATION_TITLES = new Map([
  ['period', 'Every'],
  ['session', 'For'],
]);

/** @typedef {import('./types.js').Field} Field */
/** @typedef {import('./types.js').Type} Type */

/** @type {(named: {name: string}[]) => [string, string][]} */
const choices = named => named.map(({ name }) => [name, printable(name)]);

/** @type {(types: Type[]) => [string, string][]} */
const typeChoices = types =>
  types.map(({ name, declared }) => [name, printable(name) + (declared ? '' : ' (seen, not declared)')]);

/**
 * @param {HTMLSelectElement} list
 * @param {(string | [string, string])[]} options
 */
function offer(list, options) {
  fill(list, ...select({}, options).children);
  list.selectedIndex = 0;
}

/**
 * @param {Field[]} fields
 * @param {() => void} remove
 */
function conditionRow(fields, remove) {
  const test = select({ 'aria-label': 'Test', name: 'test' }, testsFor(fields[0].kind));
  const value = h('input', { 'aria-label': 'Value', name: 'value', placeholder: 'value' });
  const name = select({ 'aria-label': 'Attribute', name: 'attribute' }, choices(fields));
  name.addEventListener('change', () => offer(test, testsFor(fields[name.selectedIndex].kind)));
  /* The second click of a double one lands on the next condition, which has moved up. */
  const onclick = (/** @type {MouseEvent} */ { detail: clicks }) => clicks > 1 || remove();
  const remover = h('button', { type: 'button', 'aria-label': 'Remove the condition', onclick }, '×');
  return {
    element: h('div', { class: 'condition' }, name, test, value, remover),
    name,
    read() {
      value.disabled = !takesValue(test.value);
      return { field: fields[name.selectedIndex], test: test.value, value: value.value };
    },
  };
}

/**
 * @param {Type[]} types not empty
 * @param {(rdl: string) => void} changed
 */
export function ruleForm(types, changed) {
  const name = h('input', { name: 'name', placeholder: 'new_rule' });
  const type = select({ name: 'type' }, typeChoices(types));
  const shape = select({ name: 'shape' }, [
    ['each', 'for each event'],
    ['count', 'when enough come in a window'],
    ['period', 'at the end of each period'],
    ['session', 'when they pause'],
    ['absence', 'when another does not follow'],
    ['repeated', 'when several lead to another'],
  ]);
  const joiner = select({ name: 'joiner' }, [
    ['and', 'all conditions hold'],
    ['or', 'any condition holds'],
  ]);
  const [key, expectedKey] = [select({ name: 'key' }, []), select({ name: 'expectedKey' }, [])];
  const expected = select({ name: 'expected' }, typeChoices(types));
  const count = h('input', { name: 'count', type: 'number', min: 1, value: 3 });
  const within = h('input', { name: 'within', value: '1m' });
  const suppress = h('input', { name: 'suppress', placeholder: 'such as 10m' });
  const emit = h('input', { name: 'emit', placeholder: 'a type for other rules' });
  const labels = h('input', { name: 'labels', placeholder: LABELS_EXAMPLE });
  const unfinished = h('p', { class: 'warning', role: 'status' });
  const keyRow = labelled('For each', key);
  const reported = h('div', { class: 'checks', role: 'group', 'aria-label': 'Report' });
  const conditionList = h('div');
  /** @type {ReturnType<typeof conditionRow>[]} */
  let conditions = [];
  const [expectedRow, withinRow] = [labelled('', expected), labelled('', within)];
  /** @type {[HTMLElement, string[]][]} rows, and the shapes that have them */
  const optional = [
    [labelled('At least', count), ['count', 'repeated']],
    [expectedRow, ['absence', 'repeated']],
    [withinRow, ['count', 'period', 'session', 'absence', 'repeated']],
    [keyRow, ['count', 'period', 'session', 'absence', 'repeated']],
    [labelled('Which it has as', expectedKey), ['absence', 'repeated']],
  ];

  function read() {
    for (const [row, shapes] of optional) row.hidden = !shapes.includes(shape.value);
    expectedRow.children[0].textContent = shape.value === 'absence' ? 'Not followed by' : 'Followed by';
    withinRow.children[0].textContent = DURATION_TITLES.get(shape.value) ?? 'Within';
    if (suppress.value.trim()) keyRow.hidden = false;
    const { fields } = types[type.selectedIndex];
    const design = {
      name: name.value.trim(),
      type: type.value,
      shape: shape.value,
      joiner: joiner.value,
      key: fields[key.selectedIndex - 1],
      count: count.value,
      within: within.value,
      expected: expected.value,
      expectedKey: types[expected.selectedIndex].fields[expectedKey.selectedIndex],
      suppress: suppress.value.trim(),
      emit: emit.value.trim(),
      labels: labels.value,
      reported: [...reported.querySelectorAll('input')].flatMap((box, i) => (box.checked ? [fields[i]] : [])),
      conditions: conditions.map(condition => condition.read()),
    };
    setText(unfinished, printable(omissions(design).join(' ')));
    return ruleText(design);
  }

  const add = button('Add a condition', () => {
    const row = conditionRow(types[type.selectedIndex].fields, () => {
      conditions = conditions.filter(other => other !== row);
      row.element.remove();
      add.focus();
      changed(read());
    });
    conditions.push(row);
    conditionList.append(row.element);
    row.name.focus();
    changed(read());
  });

  function takeType() {
    const { fields, declared } = types[type.selectedIndex];
    conditions = [];
    fill(conditionList);
    add.disabled = !fields.length;
    offer(key, [['', '(all together)'], ...choices(fields)]);
    fill(
      reported,
      ...fields.map((field, i) =>
        h(
          'label',
          { title: field.kind },
          h('input', { type: 'checkbox', value: field.name, checked: declared || i < MOST_REPORTED }),
          printable(field.name),
        ),
      ),
    );
  }

  function takeExpected() {
    offer(expectedKey, choices(types[expected.selectedIndex].fields));
    pairByName();
  }

  function pairByName() {
    if ([...expectedKey.options].some(({ value }) => value === key.value)) expectedKey.value = key.value;
  }

  key.addEventListener('change', pairByName);
  type.addEventListener('change', takeType);
  expected.addEventListener('change', takeExpected);
  takeType();
  takeExpected();
  read();
  /* A list's `input` comes before its `change`, when what depends on it is still stale. */
  const update = (/** @type {Event} */ { type: kind, target }) =>
    (kind === 'change') === target instanceof HTMLSelectElement && changed(read());
  const element = h(
    'form',
    { class: 'fields', oninput: update, onchange: update, onsubmit: event => event.preventDefault() },
    labelled('Name', name),
    labelled('Event type', type),
    labelled('Notify', shape),
    ...optional.map(([row]) => row),
    labelled('Only if', joiner),
    conditionList,
    unfinished,
    h('div', { class: 'field' }, h('span'), h('div', {}, add)),
    h('div', { class: 'field' }, h('span', {}, 'Report'), reported),
    labelled('Then quiet for', suppress),
    labelled('Also emit', emit),
    labelled('Labels', labels),
  );
  return {
    element,
    read,
    /**
     * Takes up new types and attributes, but for those of the types that are chosen.
     * @param {Type[]} known
     */
    offer(known) {
      const added = known.filter(one => !types.some(old => old.name === one.name));
      const fresh = (/** @type {Type} */ old) =>
        ([type.value, expected.value].includes(old.name) ? old : known.find(one => one.name === old.name)) ?? old;
      types = [...types.map(fresh), ...added];
      for (const list of [type, expected])
        list.append(...typeChoices(added).map(([value, text]) => new Option(text, value)));
    },
  };
}
