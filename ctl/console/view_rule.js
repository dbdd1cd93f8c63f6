import { getJson, isMissing } from './api.js';
import { caller } from './caller.js';
import { highlight } from './code.js';
import { actionButton, ask, card, fill, h, leaveFor, link } from './dom.js';
import { problemLine, query, setText, tiles, toolbar } from './dom.js';
import { bytes, counted, exact, moment, printableLines, ruleTitle } from './format.js';
import { graphPanel } from './graph.js';
import { labelsText } from './labels.js';
import { liveMatches } from './matches.js';
import { poll } from './poll.js';
import { networkNodes } from './view_network.js';

const INTERVAL_MS = 1000;

/**
 * @param {string} name
 * @param {string | null} owner
 */
export const rulePath = (name, owner, rest = '') => `v1/rules/${encodeURIComponent(name)}${rest}${query({ owner })}`;

/** @type {import('./main.js').View} */
export function rule({ parameters, signal }) {
  const name = parameters.get('name') || '';
  const owner = parameters.get('owner');
  const figures = tiles(['Kind', 'Matches', 'Suppressed', 'Skipped', 'Late', 'Held', 'Memory']);
  const [problem, refusal] = [problemLine(), problemLine()];
  const limits = h('p', { class: 'warning' });
  const source = h('pre', { class: 'source' });
  const explanation = h('pre', { class: 'prose' });
  const drawing = graphPanel();
  const matches = liveMatches(signal, { rule: name, owner });
  const about = h('p', { class: 'muted' });
  let drawn = '';
  let enabled = true;

  const refresh = poll(INTERVAL_MS, signal, problem, async run => {
    /** @type {import('./view_rules.js').Rule & {source: string}} */
    const now = await getJson(rulePath(name, owner), { signal: run }).catch(failure => {
      if (isMissing(failure)) for (const part of ofLiveRule) part.hidden = true;
      throw failure;
    });
    const counts = [now.matches, now.suppressed, now.skipped, now.late, now.held];
    figures.show([now.kind, ...counts.map(exact), bytes(now.memory)]);
    const warnings = now.limits.map(
      ({ count, advice }) => `It may have missed matches: ${advice} (${counted(count, 'time')}).`,
    );
    enabled = now.enabled;
    setText(toggle, enabled ? 'Disable' : 'Enable');
    for (const part of ofLiveRule) part.hidden = false;
    const last = now.last_match ? `It last matched at ${moment(now.last_match)} UTC.` : '';
    setText(about, `${last} ${now.labels ? `Labels: ${labelsText(now.labels)}` : ''}`.trim());
    if (!enabled) warnings.unshift('It is disabled, so it matches nothing. Its subscriptions are kept.');
    if (now.unfit)
      warnings.push(`It emitted ${counted(now.unfit, 'event')} that did not fit the type's declaration.`);
    if (now.misused_lists)
      warnings.push(
        `It met a list where it needs one value (${counted(now.misused_lists, 'time')}). ` +
          'Test the members with any(x in LIST, ...), or take one with LIST[0].',
      );
    if (now.warming_up)
      warnings.push(
        `It is warming up until ${now.warming_until ?? 'a whole span after the next event'} and withholds its matches.`,
      );
    setText(limits, warnings.join(' '));
    const state = `${now.id} ${now.version} ${enabled} ${now.source}`;
    if (state === drawn) return;
    fill(source, ...highlight(printableLines(now.source)));
    setText(explanation, printableLines((await getJson(rulePath(name, owner, '/explain'), { signal: run })).text));
    drawing.show(networkNodes((await getJson(`v1/network${query({ rule: name, owner })}`, { signal: run })).nodes));
    drawn = state;
  });

  const remove = actionButton('Remove', refusal, async () => {
    if (!ask(`Remove ${ruleTitle({ name, owner })}? Its subscriptions end with it.`)) return;
    await getJson(rulePath(name, owner), { method: 'DELETE' });
    leaveFor(signal, 'rules');
  });
  remove.classList.add('danger');
  const toggle = actionButton('Disable', refusal, async () => {
    const path = `v1/rules/${enabled ? 'disable' : 'enable'}${query({ owner })}`;
    await getJson(path, { body: JSON.stringify({ names: [name] }) });
    refresh();
  });
  /** @type {(label: string, href: string) => HTMLElement} */
  const linkButton = (label, href) => h('a', { class: 'button', href }, label);
  const actions = h(
    'div',
    { class: 'toolbar', hidden: true },
    linkButton('Why?', link('why', { name, owner })),
    linkButton('Subscribe', link('subscriptions', { rule: name, owner })),
    !owner && linkButton(caller.admin ? 'Edit' : 'Try a change', link('editor', { rule: name })),
    caller.admin && toggle,
    caller.admin && remove,
  );
  const texts = h('div', { class: 'columns wide' }, card('Source', source), card('How it is matched', explanation));
  const network = card('Network', drawing.element);
  const ofLiveRule = [actions, limits, figures.element, about, texts, network];

  return [
    toolbar(ruleTitle({ name, owner }), h('span', { class: 'spacer' }), actions),
    problem,
    refusal,
    limits,
    figures.element,
    about,
    texts,
    network,
    card('Latest matches', h('div', { class: 'corner' }, matches.pause), matches.element),
  ];
}
