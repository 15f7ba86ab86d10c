// A server, a switch, a cable or a hostlist, as `rsm show` tells of it.

import { address, linkTo } from '../address.js';
import { Refusal, read } from '../api.js';
import { fill, h, table } from '../dom.js';
import { farEnd, handleOf, portAt, titleOf } from '../fabric.js';
import { counted, inWords, number } from '../format.js';
import { choose, follow, state } from '../state.js';
import { aside, eventLine, nameLink, placeLink, sign } from '../words.js';
import { drainControls } from './drain.js';
import { findingCard } from './findings.js';
import { loaded } from './loading.js';
import { trend } from './trend.js';

/** @typedef {import('../types.js').Shown} Shown */
/** @typedef {import('../fabric.js').Part} Part */

const MOST_ROWS = 260;
const NO_FAULT = /data|packets|wait|corrected/;

const chosenParts = () => state.chosen.handles.flatMap((handle) => state.fabric.find(handle) ?? []);

/** What the map remembers under this name, which may be gone from the fabric. @param {string} name @returns {Part[]} */
function remembered(name) {
  const { fabric } = state;
  const namesakes = [...fabric.devices.values()].filter((device) => device.name === name);
  const part = fabric.find(name) ?? (namesakes.length === 1 ? namesakes[0] : undefined);
  return part ? [part] : (fabric.servers.get(name) ?? []);
}

/** @param {string} name @param {Shown} shown @returns {Part[]} */
function partsOf(name, { nodes }) {
  const isPort = /(:\d+|\[\d+\])$/.test(name) && nodes.length <= 2 && nodes.every((node) => node.ports.length <= 2);
  const isCable =
    isPort && nodes.length > 0 && (nodes.length === 1 || nodes[0].ports[0]?.far?.node_guid === nodes[1].node_guid);
  const areCables = isCable || (name.includes(',') && name.split(',').every((item) => /:\d+$/.test(item)));
  const places = nodes.flatMap((node) =>
    (areCables && node.ports.length ? node.ports : [{ port: 0 }]).map(({ port }) => ({ ...node, port })),
  );
  return [...new Set([...places.flatMap((place) => state.fabric.at(place) ?? []), ...remembered(name)])];
}

/** @param {string} name @param {Part[]} parts */
function heading(name, parts) {
  const [first] = parts;
  const servers = new Set(parts.map((part) => ('a' in part || part.spot ? null : part.server)));
  const server = servers.size === 1 && [...servers][0];
  const isWholeServer = server && state.fabric.servers.get(server)?.length === parts.length;
  const single = parts.length === 1 ? first : undefined;
  const kind = isWholeServer
    ? 'Server'
    : !single
      ? counted(parts.length, parts.every((part) => 'a' in part) ? 'cable' : 'node')
      : 'a' in single
        ? 'Cable'
        : single.spot
          ? 'Switch'
          : 'Adapter';
  const troubles = parts.flatMap((part) => state.troubles.get(part) ?? []);
  const condition = troubles.length ? `${single ? '' : `${troubles.length} `}${troubles[0]}` : 'up';
  const isSwitch = single && !('a' in single) && single.spot;
  const isHost = single && !('a' in single) && !single.spot;
  return [
    h('h2', {}, isWholeServer ? server : single ? titleOf(single) : name),
    first &&
      h(
        'p',
        { class: 'facts' },
        h('span', {}, kind),
        h('span', {}, sign(troubles[0] ?? 'ok'), condition),
        single &&
          h('span', { class: 'faint' }, 'a' in single ? single.isUp && `${number(single.gbps)} Gb/s` : single.guid),
      ),
    h(
      'p',
      { class: 'facts' },
      isSwitch && address().open !== single.guid && h('a', { href: linkTo({ open: single.guid }) }, 'Open its cables'),
      isHost && server && !isWholeServer && nameLink(server, `All of ${server}`),
      isHost && h('a', { href: linkTo({ tab: 'route', show: '', open: '', from: single.name }) }, 'Route from here'),
    ),
  ];
}

/** @param {Shown} shown @param {Part[]} parts */
function links({ nodes }, parts) {
  const rows = nodes.flatMap((node) => {
    const device = state.fabric.byGuid.get(node.node_guid);
    const isAlone = nodes.length === 1 || device?.server;
    const ownName = (device?.name ?? node.name).replace(device?.server ?? '', '').trim();
    return node.ports.flatMap(({ port, state: condition, link, far }) => {
      const cable = device?.cables.find((it) => portAt(it, device) === port);
      const lost = device && cable && farEnd(cable, device);
      const peer = far
        ? placeLink({ ...far, port: state.fabric.byGuid.get(far.node_guid)?.spot ? far.port : 0 })
        : lost && nameLink(lost.guid, lost.name);
      const label =
        nodes.length === 1 ? String(port) : `${(isAlone && ownName) || (device?.name ?? node.name)}:${port}`;
      const trouble = cable && state.troubles.get(cable);
      const status = h(
        'span',
        {},
        trouble && sign(trouble, trouble),
        condition === 'Active' ? (link ?? '') : condition,
      );
      return peer ? [[nameLink(`${node.node_guid}:${port}`, label), peer, status]] : [];
    });
  });
  const lost = parts.flatMap((part) => ('a' in part || part.isUp ? [] : part.cables.map((cable) => ({ part, cable }))));
  const lostRows = lost.map(({ part, cable }) => {
    const far = farEnd(cable, part);
    const label = `${parts.length > 1 ? `${part.name}:` : ''}${portAt(cable, part)}`;
    return [label, nameLink(far.guid, `${far.name}:${portAt(cable, far)}`), h('span', {}, sign('down'), 'Down')];
  });
  const all = [...lostRows, ...rows];
  return all.length ? [h('h3', {}, 'Links'), table(['Port', 'Cabled to', 'Link'], all.slice(0, MOST_ROWS))] : [];
}

/** @param {Shown} shown */
function keys({ nodes }) {
  const ports = nodes.flatMap((node) => node.ports);
  /** @param {string} term @param {string[]} values */
  const entry = (term, values) =>
    values.length ? [h('dt', {}, term), h('dd', {}, [...new Set(values)].join(', '))] : [];
  const entries = [
    ...entry(
      'LIDs',
      ports.flatMap((port) => (port.lid ? String(port.lid) : [])),
    ),
    ...entry(
      'P_Keys',
      ports.flatMap((port) => port.keys).map((key) => `${key} (${Number(key) & 0x8000 ? 'full' : 'limited'})`),
    ),
    ...entry(
      'Groups',
      ports.flatMap((port) => port.groups).map((group) => group.mgid),
    ),
  ];
  return entries.length ? [h('h3', {}, 'Addresses and keys'), h('dl', {}, ...entries)] : [];
}

/** @param {Shown} shown */
function errorCounts({ counters }) {
  if (typeof counters === 'string') return [aside(`No counters: ${counters}`)];
  const rows = (counters?.ports ?? []).flatMap(({ place, counters: all }) =>
    Object.entries(all)
      .filter(([name, { total }]) => total > 0 && !NO_FAULT.test(name))
      .map(([name, { total }]) => [placeLink(place), inWords(name), number(total)]),
  );
  return rows.length
    ? [h('h3', {}, 'Error counters'), table(['Port', 'Counter', 'Total'], rows.slice(0, MOST_ROWS))]
    : [];
}

/** @param {NonNullable<Shown['job']>} job */
function asAJob({ servers, cables, slow, shared }) {
  /** @param {string} title @param {import('../types.js').JobLink[]} some */
  const list = (title, some) => {
    const rows = some.slice(0, 20).map((it) => [placeLink(it.from), placeLink(it.to), it.link, String(it.flows)]);
    return rows.length ? [h('h3', {}, title), table(['From', 'To', 'Link', 'Flows'], rows)] : [];
  };
  const verdict = `${counted(slow.length, 'slow link')}, and ${number(shared.length)} that a ring would share`;
  return [
    h(
      'p',
      {},
      `The routes among these ${counted(servers, 'server')} use ${counted(cables, 'cable')}, with ${verdict}.`,
    ),
    ...list('Slow links', slow),
    ...list('Shared links', shared),
  ];
}

/** @param {string} name @param {AbortSignal} until */
export function details(name, until) {
  const [head, rest] = [h('div'), h('div')];
  /** @param {Part[]} parts */
  const chooseAll = (parts) => until.aborted || choose(parts.map(handleOf));
  chooseAll(remembered(name));
  follow(['chosen', 'troubles', 'address'], () => fill(head, ...heading(name, chosenParts())), until);
  const { element } = loaded(['troubles', 'tenants', 'events'], until, async () => {
    /** @type {Shown} */
    const shown = await read('show', { name }).catch((error) => {
      if (!(error instanceof Refusal && error.fields.kind === 'name' && remembered(name).length)) throw error;
      return { nodes: [], findings: [], job: null, counters: null, history: null };
    });
    const parts = partsOf(name, shown);
    chooseAll(parts);
    const changes = typeof shown.history === 'object' ? (shown.history?.entries ?? []) : [];
    fill(
      rest,
      ...(shown.job ? asAJob(shown.job) : [...errorCounts(shown), ...keys(shown), ...links(shown, parts)]),
      changes.length > 0 && h('h3', {}, 'Last changes'),
      h('ol', { class: 'events' }, ...changes.reverse().map(eventLine)),
    );
    const absent = (shown.absent ?? [])
      .slice(0, 20)
      .map(({ name: own, last_seen_on: place }) =>
        h(
          'p',
          { class: 'note' },
          sign('down'),
          h('span', {}, `${own} is not in the fabric`, place && '; it was last on ', place && placeLink(place)),
        ),
      );
    return [...absent, h('ol', { class: 'cards' }, ...shown.findings.slice(0, 10).map(findingCard))];
  });
  const back = h('a', { class: 'close', href: '#', 'aria-label': 'Close' }, '✕');
  follow(['address'], () => (back.href = linkTo({ show: '' })), until);
  return [back, head, drainControls(chosenParts, until), element, trend(chosenParts, until), rest];
}
