// The map: what is open, and what the pointer and the keys do to it.

import { address, go } from '../address.js';
import { byId, fill, h } from '../dom.js';
import { handleOf, podOf, titleOf } from '../fabric.js';
import { counted, number } from '../format.js';
import { follow, state } from '../state.js';
import { WHOLE, showChrome, startChrome, trailTo } from './chrome.js';
import { colouring, heatInWords } from './colouring.js';
import { boxOf, curveOf, nextTarget, targetAt } from './geometry.js';
import { Painter } from './paint.js';
import { Scene } from './scene.js';
import { Viewport } from './viewport.js';
import { isCrowded, sceneOf } from './views.js';

/**
 * @typedef {import('./geometry.js').Target} Target
 * @typedef {import('../fabric.js').Part} Part
 */

/** Among more cables than this, the pointer picks only those that stand out. */
const MOST_PICKABLE = 600;
const MOST_PINGS = 8;
/** @type {Record<string, import('./scene.js').Point>} */
const ARROWS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

const frame = byId('map');
const viewport = new Viewport(frame, /** @type {HTMLCanvasElement} */ (byId('picture')), {
  paint: repaint,
  moved: () => point(undefined),
  point: (at) => point(at ? targetUnder(at) : undefined),
  tap: (at) => pick(targetUnder(at)),
});
let scene = new Scene(1, 1);
/** What the scene was made from. */
let source = { fabric: state.fabric, view: '' };
/** @type {import('../fabric.js').Device | number | null} */
let open = null;
/** @type {Map<import('../fabric.js').Cable, import('./geometry.js').Curve>} */
let pickable = new Map();
/** @type {Target | undefined} */
let pointedAt;
/** What was wrong or chosen at the last painting, by handle. @type {Set<string> | undefined} */
let noticed;
let isDue = false;

/** @param {import('./scene.js').Point} at */
const targetUnder = (at) => targetAt(scene, pickable, at, 5 / viewport.camera.zoom);

/** Unless the address says, the pod that holds all that is chosen. @param {Part[]} chosen */
function whatIsOpen(chosen) {
  const { fabric } = state;
  const wanted = address().open;
  const device = fabric.switches.length === 1 ? fabric.switches[0] : fabric.byGuid.get(wanted ?? '');
  if (device?.spot) return device;
  if (wanted) return fabric.pods.includes(wanted) ? fabric.pods.indexOf(wanted) : null;
  const pods = new Set(chosen.flatMap((part) => ('a' in part ? [part.a, part.b] : [part])).map(podOf));
  pods.delete(null);
  return pods.size === 1 && isCrowded(fabric, viewport.size.width) ? [...pods][0] : null;
}

function repaint() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    paint();
  });
}

function paint() {
  const { fabric, troubles } = state;
  const chosen = state.chosen.handles.flatMap((handle) => fabric.find(handle) ?? []);
  viewport.size = { width: frame.clientWidth, height: frame.clientHeight };
  open = whatIsOpen(chosen);
  const view = JSON.stringify([trailTo(open), viewport.size]);
  if (source.fabric !== fabric || source.view !== view) {
    scene = sceneOf(fabric, open, viewport.size.width, viewport.size.height);
    viewport.show(scene, source.view !== view);
    source = { fabric, view };
    point(pointedAt && ('pod' in pointedAt ? undefined : fabric.find(handleOf(pointedAt))));
  }
  const colours = colouring(address().colour ?? '', address().only);
  const { pen, camera } = viewport.begin();
  const painter = new Painter(pen, scene, camera, {
    troubles,
    colouring: colours,
    chosen,
    isRoute: state.chosen.isRoute,
  });
  painter.paint();
  pickable = painter.loud;
  for (const cable of scene.cables.length <= MOST_PICKABLE ? scene.cables : []) {
    const curve = curveOf(scene, cable);
    if (curve) pickable.set(cable, curve);
  }
  const hidesCables = scene.isGrid && scene.frames.length > 0;
  showChrome(open, {
    ...colours,
    note: colours.note ?? (hidesCables ? 'Choose a switch to see its cables between layers.' : undefined),
  });
  ping(chosen);
  const isComing = state.tables.status.role === 'master' || state.tables.status.role === 'discovering';
  fill(
    byId('blank'),
    !fabric.devices.size &&
      state.tables.status.role &&
      (isComing ? 'Discovering the fabric…' : 'Only a master has a map.'),
  );
}

/** @param {HTMLElement} element @param {import('./scene.js').Point} at */
function moveTo(element, { x, y }) {
  element.style.left = `${x}px`;
  element.style.top = `${y}px`;
}

/** Draws the eye to what has just gone wrong, or been found. @param {Part[]} chosen */
function ping(chosen) {
  const isOwnFault = (/** @type {Part} */ part) => !('a' in part) || (part.a.isUp && part.b.isUp);
  const loud = [...state.troubles]
    .filter(([part]) => isOwnFault(part))
    .map(([part, kind]) => ({ part, kind: String(kind) }));
  const all = [
    ...loud,
    ...(state.chosen.isRoute ? chosen.slice(0, 2) : chosen).map((part) => ({ part, kind: 'chosen' })),
  ];
  const keyOf = (/** @type {{part: Part, kind: string}} */ it) => `${it.kind} ${handleOf(it.part)}`;
  for (const { part, kind } of all.filter((it) => noticed && !noticed.has(keyOf(it))).slice(0, MOST_PINGS)) {
    const box = boxOf(scene, part);
    if (!box) continue;
    const ring = h('i', { class: kind });
    ring.addEventListener('animationend', () => ring.remove());
    moveTo(ring, viewport.onScreen(box));
    byId('pings').append(ring);
  }
  if (state.tables.doctor.census) noticed = new Set(all.map(keyOf));
}

/** @param {Target} target @returns {[title: string, ...facts: (string | false | undefined)[]]} */
function describe(target) {
  if ('pod' in target) {
    const switches = state.fabric.switches.filter((it) => it.spot.pod === target.pod);
    return [state.fabric.pods[target.pod ?? 0], counted(switches.length, 'switch')];
  }
  const trouble = state.troubles.get(target) ?? 'up';
  if ('a' in target)
    return [titleOf(target), trouble, target.isUp && `${number(target.gbps)} Gb/s`, ...heatInWords(target)];
  const id = target.spot ? undefined : [...state.fabric.devices].find(([, device]) => device === target)?.[0];
  /** @param {Record<string, number[]>} table @param {string} noun */
  const memberships = (table, noun) =>
    Object.keys(table)
      .filter((name) => id && table[name].includes(id))
      .slice(0, 4)
      .map((name) => `${noun} ${name}`);
  const heat = target.spot ? [] : target.cables.flatMap(heatInWords);
  const lost = target.cables.filter((cable) => !cable.isUp).length;
  const cables = target.spot && counted(target.cables.length, 'cable') + (lost ? `, ${lost} down` : '');
  return [
    target.name,
    trouble,
    cables,
    ...heat,
    ...memberships(state.tables.tenants, 'tenant'),
    ...memberships(state.tables.jobs, 'job'),
  ];
}

/** @param {Target | undefined} target */
function point(target) {
  const [cursor, tip] = [byId('cursor'), byId('tip')];
  const box = target && boxOf(scene, target);
  pointedAt = box && target;
  cursor.hidden = tip.hidden = !box;
  frame.classList.toggle('pointing', Boolean(box));
  if (!target || !box) return;
  const { zoom } = viewport.camera;
  const [centre, w, tall] = [viewport.onScreen(box), box.w * zoom + 6, box.h * zoom + 6];
  moveTo(cursor, centre);
  [cursor.style.width, cursor.style.height] = [`${w}px`, `${tall}px`];
  const [title, ...facts] = describe(target);
  fill(tip, h('strong', {}, title), ' ', h('span', {}, facts.filter(Boolean).join(' · ')));
  const above = centre.y - tall / 2 - tip.offsetHeight - 6;
  const x = Math.max(4, Math.min(centre.x - tip.offsetWidth / 2, viewport.size.width - tip.offsetWidth - 4));
  moveTo(tip, { x, y: above > 0 ? above : Math.min(centre.y + tall / 2 + 6, viewport.size.height - tip.offsetHeight) });
}

/** @param {Target | undefined} target */
function pick(target) {
  const here = trailTo(open).at(-1)?.[1];
  if (!target) return go({ show: '', open: here });
  if ('pod' in target) return go({ open: state.fabric.pods[target.pod ?? 0] });
  const handle = handleOf(target);
  const opens = 'spot' in target && target.spot && (address().show === handle || scene.sockets.size > 0);
  return go({ show: handle, tab: '', open: opens ? handle : here });
}

/** @param {import('./scene.js').Point} way */
function step(way) {
  const pods = scene.frames.filter((it) => it.pod !== null);
  const devices = [...scene.boxes.keys()];
  const core = devices.filter((device) => device.spot?.pod === null);
  /** @type {Target[]} */
  const targets =
    pods.length && isCrowded(state.fabric, viewport.size.width)
      ? [...pods, ...core]
      : [...devices, ...scene.sockets.keys()];
  const from = pointedAt && boxOf(scene, pointedAt);
  const next = from ? nextTarget(scene, targets, from, way) : targets[0];
  const box = next && boxOf(scene, next);
  if (!box) return;
  viewport.reveal(box);
  point(next);
}

/** @param {KeyboardEvent} event */
function press(event) {
  const way = ARROWS[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (way && event.shiftKey) viewport.panBy(-80 * way.x, -80 * way.y);
  else if (way) step(way);
  else if (event.key === 'Enter' || event.key === ' ') pick(pointedAt);
  else if (event.key === 'Escape') go({ show: '', open: trailTo(open).at(-2)?.[1] ?? WHOLE });
  else if (['+', '=', '-', '0'].includes(event.key)) viewport.zoomBy({ '-': 1 / 1.5, 0: 0 }[event.key] ?? 1.5);
  else return;
  event.preventDefault();
}

export function startMap() {
  startChrome();
  frame.addEventListener('keydown', press);
  frame.addEventListener('blur', () => point(undefined));
  for (const [id, factor] of Object.entries({ 'zoom-in': 1.6, 'zoom-out': 1 / 1.6, 'zoom-fit': 0 })) {
    byId(id).addEventListener('click', () => viewport.zoomBy(factor));
  }
  new ResizeObserver(repaint).observe(frame);
  follow(['troubles', 'address', 'chosen', 'theme', 'tenants', 'jobs'], repaint);
  follow(['heat', 'counters'], () => address().colour && repaint());
  follow(['status'], () => state.fabric.devices.size || repaint());
}
