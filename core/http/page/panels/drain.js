// "What if I remove this?", and the drain that may follow.

import { Refusal, order } from '../api.js';
import { button, confirmed, fill, h } from '../dom.js';
import { handleOf, titleOf } from '../fabric.js';
import { counted, percent } from '../format.js';
import { follow, state } from '../state.js';
import { sign, success } from '../words.js';
import { attempt } from './loading.js';

/** @typedef {import('../fabric.js').Part} Part */

const HOSTS_NAMED = 24;

/** @param {import('../types.js').Cost} cost */
function costInWords({ blocks, withdrawn_entries, pauses_multicast, random_bandwidth_before, random_bandwidth }) {
  const loss = withdrawn_entries
    ? `Packets are lost for a moment, while ${counted(withdrawn_entries, 'table entry')} are cleared.`
    : 'No unicast packet is lost while the routes move.';
  return h(
    'ul',
    { class: 'cost' },
    h('li', {}, 'No server is cut off.'),
    h(
      'li',
      {},
      'A random flow would get ',
      h('strong', {}, percent(random_bandwidth)),
      ` of a link, against ${percent(random_bandwidth_before)} now.`,
    ),
    h('li', {}, loss),
    h('li', {}, pauses_multicast ? 'Multicast may pause for a moment.' : 'Multicast goes on throughout.'),
    h('li', {}, `The switches are sent ${counted(blocks, 'table block')}.`),
  );
}

/** @param {unknown} error */
function cutOff(error) {
  const hosts = error instanceof Refusal && error.fields.hosts;
  if (!hosts) throw error;
  const names = hosts.slice(0, HOSTS_NAMED).join(', ') + (hosts.length > HOSTS_NAMED ? '…' : '');
  const text = `Without it, ${counted(hosts.length, 'host')} would be cut off, so it cannot be drained: ${names}`;
  return [h('p', { class: 'note bad', role: 'alert' }, sign('error'), h('span', {}, text))];
}

/** @param {string} name @param {string} title @param {HTMLElement} outcome */
export async function undrain(name, title, outcome) {
  const cost = h(
    'p',
    {},
    'Traffic moves back onto it in safe steps, so it must be plugged in and sound. It is no longer safe to unplug.',
  );
  if (!(await confirmed(`Undrain ${title}?`, 'Undrain', cost))) return;
  await attempt(outcome, 'Undraining…', async () => [success((await order('undrain', { name })).text)]);
}

/** @param {() => Part[]} partsNow @param {AbortSignal} until */
export function drainControls(partsNow, until) {
  const [buttons, outcome] = [h('div', { class: 'actions' }), h('div', { 'aria-live': 'polite' })];
  const assurance = success('Drained: it is safe to unplug.');
  let wasDrained = false;
  const name = () => partsNow().map(handleOf).join(',');
  const title = () => (partsNow().length === 1 ? titleOf(partsNow()[0]) : counted(partsNow().length, 'part'));
  const forecast = async () => costInWords(await order('drain', { name: name(), dry_run: true }));

  const whatIf = () =>
    attempt(outcome, 'Routing the fabric without it…', () => forecast().then((cost) => [cost], cutOff));
  const drain = () =>
    attempt(outcome, 'Weighing the cost…', () =>
      forecast().then(async (cost) => {
        const target = name();
        if (until.aborted || !(await confirmed(`Drain ${title()}?`, 'Drain', cost))) return [];
        fill(outcome, h('p', { class: 'faint' }, 'Moving the traffic off it…'));
        await order('drain', { name: target });
        return [assurance];
      }, cutOff),
    );

  follow(
    ['chosen', 'troubles'],
    () => {
      const parts = partsNow();
      const drained = new Set(state.tables.status.drains?.map(({ place }) => state.fabric.at(place)));
      const isDrained = parts.length > 0 && parts.every((part) => drained.has(part));
      // Somebody else may have ended the drain.
      if (wasDrained && !isDrained) assurance.remove();
      wasDrained = isDrained;
      if (isDrained)
        return fill(
          buttons,
          button('Undrain…', () => undrain(name(), title(), outcome)),
        );
      const canDrain = parts.length > 0 && parts.every((part) => part.isUp && ('a' in part || part.spot));
      return fill(buttons, ...(canDrain ? [button('What if I remove this?', whatIf), button('Drain…', drain)] : []));
    },
    until,
  );
  return h('div', {}, buttons, outcome);
}
