/* Calls to trawld. Paths are relative, so the console also works under a proxy's prefix. */
import { reworded } from './advice.js';
import { printable } from './format.js';

const TOKEN_KEY = 'trawl.token';
const PATIENCE_MS = 15000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 when there was no answer
   * @param {string} code
   * @param {string} message
   */
  constructor(status, code, message) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** Sends `refused` when trawld wants a token, or another one. */
export const authority = new EventTarget();

export const token = () => sessionStorage.getItem(TOKEN_KEY);

/** @param {string | null} value */
export function setToken(value) {
  if (value) sessionStorage.setItem(TOKEN_KEY, value);
  else sessionStorage.removeItem(TOKEN_KEY);
}

/**
 * An event's integers have 64 bits. Those that a double would round keep their digits, where the browser can.
 * @param {string} _name
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
function keepDigits(_name, value, context) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && context ? /** @type {any} */ (JSON).rawJSON(context.source) : value;
}

/**
 * @typedef {object} Options
 * @property {AbortSignal} [signal]
 * @property {string} [method]
 * @property {string | Blob} [body]
 * @property {string} [type] of the body
 * @property {boolean} [exact] for an answer that holds events' values
 * @property {number} [accepted] a status that is no failure here
 */

/**
 * @param {number} status
 * @param {string} text
 */
function refusal(status, text) {
  try {
    const { code, message } = JSON.parse(text).error;
    return new ApiError(status, code, reworded(message));
  } catch (notTrawlds) {
    return new ApiError(status, 'unavailable', `The server answered with status ${status}.`);
  }
}

/**
 * Only a GET is given up on, since a change or a trial may rightly take long.
 * @param {string} path
 * @param {Options} options
 */
async function call(path, { signal, body, type, accepted, method = body === undefined ? 'GET' : 'POST' }) {
  const sent = token();
  const stopper = new AbortController();
  const stop = () => stopper.abort();
  const timer = method === 'GET' ? setTimeout(stop, PATIENCE_MS) : undefined;
  if (signal) signal.addEventListener('abort', stop);
  if (signal?.aborted) stop();
  let response, text;
  try {
    const headers = { ...(sent && { Authorization: `Bearer ${sent}` }), ...(type && { 'Content-Type': type }) };
    response = await fetch(path, { method, body, headers, signal: stopper.signal });
    text = await response.text();
  } catch (failure) {
    throw new ApiError(0, 'unreachable', 'trawld is not answering.');
  } finally {
    clearTimeout(timer);
    if (signal) signal.removeEventListener('abort', stop);
  }
  if (response.status === 401 && sent === token()) authority.dispatchEvent(new Event('refused'));
  if (!response.ok && response.status !== accepted) throw refusal(response.status, text);
  return { text, headers: response.headers };
}

/**
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<any>}
 */
export async function getJson(path, options = {}) {
  return JSON.parse((await call(path, options)).text, options.exact ? keepDigits : undefined);
}

/**
 * For an answer in JSON Lines.
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<{lines: any[], headers: Headers}>}
 */
export async function getLines(path, options = {}) {
  const { text, headers } = await call(path, options);
  const lines = text.split('\n').filter(Boolean);
  return { lines: lines.map(line => JSON.parse(line, options.exact ? keepDigits : undefined)), headers };
}

/** @param {unknown} failure */
export const isMissing = failure => failure instanceof ApiError && failure.code === 'not_found';

/** @param {unknown} failure */
export const messageOf = failure => printable(failure instanceof Error ? failure.message : String(failure));
