/* Reads /v1/monitor every second, whatever view is open, and keeps the last few minutes as rates. */
import { ApiError, getJson } from './api.js';

const INTERVAL_MS = 1000;
export const KEPT_MS = 300000;

/**
 * @typedef {object} Reading
 * @property {string} status
 * @property {number} uptime_ns
 * @property {number} epoch
 * @property {Record<string, number> & {drops: Record<string, number>}} stats
 * @property {{core: number, role: string, busy_ns: number}[]} cores
 * @property {{ring: string, core: number, bytes: number, capacity: number}[]} rings
 * @property {{bounds_ns: number[], counts: number[]}} latency
 * @property {{name: string, owner: string | null, kind: string, matches_per_s: number}[]} busiest
 */

/**
 * What happened between two readings.
 * @typedef {object} Rates
 * @property {number} events
 * @property {number} matches
 * @property {number} dropped
 * @property {Record<string, number>} drops
 * @property {number[]} loads
 * @property {number | null} median latency, in nanoseconds
 * @property {number | null} p99
 */

/** @type {{reading: Reading | null, failure: ApiError | null, history: {time: number, rates: Rates | null}[]}} */
export const monitor = { reading: null, failure: null, history: [] };

const news = new EventTarget();

/**
 * Calls the listener now and after each reading.
 * @param {AbortSignal | undefined} signal
 * @param {() => void} listener
 */
export function onReading(signal, listener) {
  news.addEventListener('reading', listener, { signal });
  listener();
}

export const announce = () => news.dispatchEvent(new Event('reading'));

/** @param {number[]} numbers */
const sum = numbers => numbers.reduce((total, number) => total + number, 0);

/**
 * As Prometheus estimates it, by a straight line through the bucket.
 * @param {number[]} bounds
 * @param {number[]} counts
 * @param {number} fraction
 */
function quantile(bounds, counts, fraction) {
  let rank = fraction * sum(counts);
  if (!rank) return null;
  for (let i = 0; i < bounds.length; rank -= counts[i++]) {
    const low = i ? bounds[i - 1] : 0;
    if (rank <= counts[i]) return low + ((bounds[i] - low) * rank) / counts[i];
  }
  return bounds[bounds.length - 1];
}

/**
 * @param {Reading} before
 * @param {Reading} after
 * @returns {Rates | null} null across a restart
 */
function ratesBetween(before, after) {
  const elapsed = after.uptime_ns - before.uptime_ns;
  if (before.epoch !== after.epoch || before.cores.length !== after.cores.length || !(elapsed > 0)) return null;
  /** @type {(earlier: number, later: number) => number} */
  const rate = (earlier, later) => (Math.max(later - earlier, 0) * 1e9) / elapsed;
  const counts = after.latency.counts.map((count, i) => Math.max(count - before.latency.counts[i], 0));
  const drops = Object.fromEntries(
    Object.entries(after.stats.drops).map(([reason, count]) => [reason, rate(before.stats.drops[reason], count)]),
  );
  return {
    events: rate(before.stats.events_received, after.stats.events_received),
    matches: rate(before.stats.notifications, after.stats.notifications),
    dropped: sum(Object.values(drops)),
    drops,
    loads: after.cores.map((core, i) => Math.min(rate(before.cores[i].busy_ns, core.busy_ns) / 1e9, 1)),
    median: quantile(after.latency.bounds_ns, counts, 0.5),
    p99: quantile(after.latency.bounds_ns, counts, 0.99),
  };
}

/** @param {AbortSignal} signal */
export async function keepReading(signal) {
  while (!signal.aborted) {
    const before = monitor.reading;
    try {
      monitor.reading = await getJson('v1/monitor', { signal });
      monitor.failure = null;
    } catch (failure) {
      if (signal.aborted) return;
      monitor.reading = null;
      monitor.failure = failure instanceof ApiError ? failure : new ApiError(0, 'internal', String(failure));
    }
    const time = Date.now();
    monitor.history = monitor.history.filter(sample => time - sample.time < KEPT_MS);
    monitor.history.push({ time, rates: before && monitor.reading && ratesBetween(before, monitor.reading) });
    announce();
    await new Promise(resolve => setTimeout(resolve, INTERVAL_MS));
  }
}
