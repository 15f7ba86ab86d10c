// Who is master, how old the data is, and the three figures that matter most.

import { byId, fill, h } from './dom.js';
import { isTrunk } from './fabric.js';
import { clock, counted, number, span } from './format.js';
import { announce, follow, isUrgent, managerTime, state } from './state.js';
import { prose, sign } from './words.js';

/** The manager is asked twice a second, and answers a page within two. */
const STALE_MS = 8000;

const age = () => managerTime() - state.heardAt;
const otherMaster = () => state.tables.status.other_managers?.find((other) => other.role === 'master');

/** Why the page cannot be trusted now. @returns {[title: string, text: string] | undefined} */
function doubt() {
  const { role } = state.tables.status;
  const asOf = state.heardAt ? `What you see is from ${clock(state.heardAt - state.skew)}. ` : '';
  if (state.link === 'unauthorized') {
    return [
      'Not signed in.',
      `${asOf}Open the link that rsm printed when it started. \`rsm ctl url\` prints it again.`,
    ];
  }
  if (state.link === 'lost') return ['Lost the manager.', `${asOf}This page keeps trying, and recovers by itself.`];
  if (state.link === 'connecting') return undefined;
  if (age() > STALE_MS && !document.hidden)
    return ['The manager is not answering.', `${asOf}It is frozen or very busy; see its log.`];
  if (role === 'discovering' && state.fabric.devices.size)
    return [
      'This manager is not master now.',
      'It is cut off, or discovering the fabric again, so the map is old. The findings say why.',
    ];
  if (role !== 'standby' && role !== 'not_active') return undefined;
  const master = otherMaster();
  const advice = master ? `Open the page of the master, on ${master.place.name}.` : 'It knows of no master yet.';
  return [
    'This manager is a standby.',
    `It does not follow the fabric. ${advice} This page comes alive if it takes over.`,
  ];
}

function showDoubt() {
  const [title, text] = doubt() ?? [];
  document.body.classList.toggle('stale', Boolean(title));
  fill(
    byId('banner'),
    title && h('p', {}, sign('warning'), h('span', {}, h('strong', {}, title), ' ', ...prose(text ?? ''))),
  );
  const waiting = state.findings.filter(isUrgent).length;
  document.title = `${title ?? (waiting ? `(${waiting})` : '')} rsm`.trim();

  const { swept_at, role } = state.tables.status;
  const swept =
    swept_at && h('span', { class: 'wide-only' }, ` · last sweep ${span(managerTime() - Date.parse(swept_at))} ago`);
  const isLive = !title && role === 'master';
  const freshness =
    state.link === 'live' && role !== 'master' ? 'No live data' : `${isLive ? 'Live, ' : 'Data is '}${span(age())} old`;
  fill(byId('age'), ...(state.heardAt ? [sign(isLive ? 'live' : 'plain'), freshness, isLive && swept] : []));
}

function showMaster() {
  const { role, name, port_guid, other_managers = [] } = state.tables.status;
  const standbys = other_managers.filter((other) => other.role !== 'master').length;
  const master = role === 'master' ? name || port_guid : otherMaster()?.place.name;
  const more = role === 'master' && (standbys ? `${standbys} standing by` : 'no standby');
  fill(
    byId('master'),
    master ? 'Master: ' : role && 'No master yet',
    master && h('strong', {}, master),
    more && h('span', { class: 'faint wide-only' }, ` · ${more}`),
  );
}

/** @param {number} good @param {number} all @param {string} text */
function tile(good, all, text) {
  const figure = h('strong', {}, sign(good < all ? 'warning' : 'ok', good < all ? 'Not all' : 'All'), number(good));
  return h('p', { class: 'tile' }, figure, ' ', h('span', {}, `of ${number(all)} ${text}`));
}

/** Counts those that were seen to lose a link, and those that the doctor finds short of one. */
function serverTile() {
  const { fabric, findings } = state;
  const serverOf = (/** @type {import('./fabric.js').Device} */ host) =>
    fabric.servers.size ? host.server : host.guid;
  const places = findings.filter((finding) => finding.kind === 'missing_rail').flatMap((finding) => finding.places);
  const lacking = [
    ...fabric.hosts.filter((host) => host.cables.some((cable) => !cable.isUp)),
    ...places.flatMap((place) => fabric.byGuid.get(place.node_guid) ?? []),
  ];
  const all = fabric.servers.size || fabric.hosts.length;
  const text = fabric.servers.size ? 'servers have all their rails up' : 'adapters are up';
  return tile(all - new Set(lacking.map(serverOf).filter(Boolean)).size, all, text);
}

function showSummary() {
  const { switches, cables, devices } = state.fabric;
  const trunks = [...cables.values()].filter(isTrunk);
  /** @param {{isUp: boolean}[]} parts @param {string} noun */
  const upTile = (parts, noun) =>
    parts.length > 0 &&
    tile(
      parts.filter((part) => part.isUp).length,
      parts.length,
      `${counted(parts.length, noun).replace(/^\S+ /, '')} up`,
    );
  fill(
    byId('summary'),
    ...(devices.size ? [serverTile(), upTile(switches, 'switch'), upTile(trunks, 'switch cable')] : []),
  );
}

function offerThemes() {
  const root = document.documentElement;
  const prefersDark = matchMedia('(prefers-color-scheme: dark)');
  const dress = () => {
    root.dataset.theme = localStorage.getItem('theme') ?? (prefersDark.matches ? 'dark' : 'light');
    announce('theme');
  };
  prefersDark.addEventListener('change', dress);
  byId('theme').addEventListener('click', () => {
    const wantsDark = root.dataset.theme !== 'dark';
    if (wantsDark === prefersDark.matches) localStorage.removeItem('theme');
    else localStorage.setItem('theme', wantsDark ? 'dark' : 'light');
    dress();
  });
  dress();
}

export function startHeader() {
  offerThemes();
  follow(['status'], showMaster);
  follow(['troubles'], showSummary);
  follow(['link', 'clock', 'status', 'troubles'], showDoubt);
  setInterval(() => announce('clock'), 1000);
}
