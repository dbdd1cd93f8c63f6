/* Building the page. Strings only ever become text nodes. */
import { messageOf } from './api.js';
import { printableLines } from './format.js';

const LOADING = 'Loading…';

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * A function is a listener for the event that its name gives, as in `onclick`.
 * @param {Element} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice('on'.length), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  fill(element, ...children);
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  furnish(element, attributes, children);
  return element;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  furnish(element, attributes, children);
  return element;
}

/**
 * Leaves equal text alone, so that a selection survives and a screen reader is not told again.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return h('section', { class: 'card', 'aria-label': title }, h('h2', {}, title), ...children);
}

/**
 * @param {string} title
 * @param {Child[]} controls
 */
export function toolbar(title, ...controls) {
  return h('div', { class: 'toolbar' }, h('h1', {}, title), ...controls);
}

/**
 * @param {string} label
 * @param {() => unknown} action
 */
export function button(label, action, kind = '') {
  return h('button', { type: 'button', class: kind, onclick: action }, label);
}

/**
 * @param {HTMLElement} problem shows why the task failed. If the user has left its view, the open one does
 * @param {() => Promise<unknown>} task
 */
export async function attempt(problem, task) {
  setText(problem, '');
  try {
    await task();
  } catch (failure) {
    const hasLeft = !problem.isConnected;
    if (hasLeft) document.getElementById('view')?.prepend(problem);
    setText(problem, (hasLeft ? 'What you asked for on an earlier page failed: ' : '') + messageOf(failure));
  }
}

/** @param {string} question */
export const ask = question => confirm(printableLines(question));

/**
 * Clears a form once its task is done, unless the user has typed on meanwhile.
 * @template Result
 * @param {HTMLFormElement} form
 * @param {Promise<Result>} task
 */
export async function clearAfter(form, task) {
  const typed = () => JSON.stringify([...new FormData(form)]);
  const before = typed();
  const result = await task;
  /* A control named "reset" hides the form's own method. */
  if (typed() === before) HTMLFormElement.prototype.reset.call(form);
  return result;
}

/**
 * Goes from the page of something that was removed to its list, unless the user has gone elsewhere already.
 * @param {AbortSignal} signal of the page
 * @param {string} view
 */
export const leaveFor = (signal, view) => signal.aborted || location.replace(link(view));

/**
 * A button that changes something. It does so once, however it is clicked.
 * @param {string} label
 * @param {HTMLElement} problem
 * @param {() => Promise<unknown>} task
 */
export function actionButton(label, problem, task) {
  const element = h('button', { type: 'button' }, label);
  element.addEventListener('click', async ({ detail: clicks }) => {
    if (clicks > 1 || element.hasAttribute('aria-busy')) return;
    element.setAttribute('aria-busy', 'true');
    await attempt(problem, task);
    element.removeAttribute('aria-busy');
  });
  return element;
}

/** @type {(text: string, control: Node) => HTMLElement} */
export const labelled = (text, control) => h('label', {}, h('span', {}, text), control);

export const loadingNote = () => h('p', { class: 'empty' }, LOADING);

/**
 * Shows why something could not be read, and says so where it was awaited.
 * @param {HTMLElement} problem
 * @param {string} message empty when all is well
 */
export function report(problem, message) {
  setText(problem, message);
  for (const note of (message && problem.parentElement?.querySelectorAll('.empty')) || [])
    if (note.textContent === LOADING) setText(note, 'Not available.');
}

/**
 * @param {Attributes} attributes
 * @param {(string | [string, string])[]} options each a value, or a value and its label
 */
export function select(attributes, options) {
  const pairs = options.map(option => (typeof option === 'string' ? [option, option] : option));
  return h('select', attributes, ...pairs.map(([value, label]) => h('option', { value }, label)));
}

/** A place for an error, which is hidden while it is empty. */
export function problemLine() {
  return h('p', { class: 'problem', role: 'alert' });
}

/**
 * Large figures with labels.
 * @param {string[]} labels
 */
export function tiles(labels) {
  const values = labels.map(() => h('dd', {}, '–'));
  return {
    element: h('dl', { class: 'tiles' }, ...labels.map((label, i) => h('div', {}, h('dt', {}, label), values[i]))),
    /** @param {string[]} texts */
    show: texts => texts.forEach((text, i) => setText(values[i], text)),
  };
}

/**
 * The address of a view.
 * @param {string} view
 * @param {Record<string, string | number | null | undefined>} parameters
 */
export function link(view, parameters = {}) {
  return `#/${view}${query(parameters)}`;
}

/**
 * "?name=value&...", leaving out what is empty. A list repeats its name.
 * @param {Record<string, string | string[] | number | null | undefined>} parameters
 */
export function query(parameters) {
  const pairs = Object.entries(parameters)
    .flatMap(([name, values]) => [values].flat().map(value => [name, value]))
    .filter(([, value]) => value);
  return pairs.map(([name, value], i) => `${i ? '&' : '?'}${name}=${encodeURIComponent(String(value))}`).join('');
}
