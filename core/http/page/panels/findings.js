// The doctor's findings, worst first.

import { button, fill, h } from '../dom.js';
import { clock, counted, inWords, number } from '../format.js';
import { follow, state } from '../state.js';
import { aside, hostlistLink, placeLink, prose, sign } from '../words.js';

const AT_A_TIME = 50;

/** @param {import('../types.js').Finding} finding */
export function findingCard({ kind, severity, since, places, servers, text, cure }) {
  const needsLink = severity !== 'advice' && kind !== 'missing_rail' && places.length > 0 && !text.includes(`(${places[0].node_guid})`);
  return h('li', { class: `finding ${severity}` },
    h('h3', {}, sign(severity, severity), inWords(kind), needsLink && placeLink(places[0]), since && h('time', {}, clock(since))),
    h('p', {}, ...prose(text)),
    servers.count > 0 && h('p', { class: 'faint' }, `Affects ${counted(servers.count, 'server')}: `, hostlistLink(servers.hostlist)),
    cure && h('p', { class: 'faint' }, 'Next: ', ...prose(cure)));
}

/** @param {AbortSignal} until */
export function findings(until) {
  const element = h('div');
  let limit = AT_A_TIME;
  const showMore = () => {
    limit += AT_A_TIME;
    show();
  };
  const show = () => {
    const { census } = state.tables.doctor;
    const drains = state.tables.status.drains ?? [];
    const isWell = state.findings.every((finding) => finding.severity === 'advice');
    const hidden = state.findings.length - limit;
    const unsent = (census?.findings ?? 0) - (state.tables.doctor.order?.length ?? 0);
    const drained = drains.flatMap(({ place }, at) => [at ? ', ' : 'Drained: ', placeLink(place)]);
    fill(element,
      !census && aside('The doctor speaks once this manager is master, and has swept the fabric.'),
      census && isWell && h('p', { class: 'verdict' }, sign('ok'), 'Nothing needs action.'),
      drains.length > 0 && h('p', { class: 'note' }, sign('drained'), h('span', {}, ...drained)),
      h('ol', { class: 'cards', 'aria-label': 'Findings' }, ...state.findings.slice(0, limit).map(findingCard)),
      hidden > 0 && button(`Show more of the other ${number(hidden)}`, showMore),
      hidden <= 0 && unsent > 0 && aside(`\`rsm doctor --json\` lists ${number(unsent)} more.`));
  };
  follow(['troubles'], show, until);
  return [element];
}
