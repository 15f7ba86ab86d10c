// The doctor's findings, worst first.

import { button, fill, h } from '../dom.js';
import { clock, counted, inWords, number } from '../format.js';
import { follow, isUrgent, state } from '../state.js';
import { aside, hostlistLink, placeLink, prose, sign } from '../words.js';
import { undrain } from './drain.js';

const AT_A_TIME = 50;

/** @param {import('../types.js').Finding} finding */
export function findingCard({ kind, severity, since, places, servers, text, cure }) {
  const needsLink =
    severity !== 'advice' && kind !== 'missing_rail' && places.length > 0 && !text.includes(`(${places[0].node_guid})`);
  return h(
    'li',
    { class: `finding ${severity}` },
    h(
      'h3',
      {},
      sign(severity, severity),
      inWords(kind),
      needsLink && placeLink(places[0]),
      since && h('time', {}, clock(since)),
    ),
    h('p', {}, ...prose(text)),
    servers.count > 0 &&
      h('p', { class: 'faint' }, `Affects ${counted(servers.count, 'server')}: `, hostlistLink(servers.hostlist)),
    cure && h('p', { class: 'faint' }, 'Next: ', ...prose(cure)),
  );
}

/** @param {AbortSignal} until */
export function findings(until) {
  const [element, outcome] = [h('div'), h('div')];
  /** What is drained may be unplugged, and so on no map. @param {import('../types.js').Drain} drain */
  const drainCard = ({ place, since }) => {
    const link = placeLink(place);
    const end = () => undrain(place.node_guid + (place.port ? `:${place.port}` : ''), link.text, outcome);
    return h(
      'li',
      {},
      h('h3', {}, sign('drained'), 'Drained', link, h('time', {}, clock(since))),
      h('div', { class: 'actions' }, button('Undrain…', end)),
    );
  };
  let limit = AT_A_TIME;
  const showMore = () => {
    limit += AT_A_TIME;
    show();
  };
  const show = () => {
    const { census } = state.tables.doctor;
    const drains = state.tables.status.drains ?? [];
    const [shown, isWell] = [state.findings.slice(0, limit), !state.findings.some(isUrgent)];
    const hidden = state.findings.length - limit;
    const unsent = (census?.findings ?? 0) - (state.tables.doctor.order?.length ?? 0);
    fill(
      element,
      !census &&
        state.tables.status.role &&
        aside('The doctor speaks once this manager is master, and has swept the fabric.'),
      census && isWell && h('p', { class: 'verdict' }, sign('ok'), 'Nothing needs action.'),
      h(
        'ol',
        { class: 'cards', 'aria-label': 'Findings' },
        ...shown.filter(isUrgent).map(findingCard),
        ...drains.map(drainCard),
        ...shown.filter((it) => !isUrgent(it)).map(findingCard),
      ),
      hidden > 0 && button(`Show more of the other ${number(hidden)}`, showMore),
      hidden <= 0 && unsent > 0 && aside(`\`rsm doctor --json\` lists ${number(unsent)} more.`),
    );
  };
  follow(['troubles', 'link'], show, until);
  return [outcome, element];
}
