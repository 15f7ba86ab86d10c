// What the map holds, and where: the fabric, a pod, or a switch. Units are pixels at the first zoom.

import { clamp, grouped, least, most } from '../collections.js';
import { farEnd, isTrunk, portAt } from '../fabric.js';
import { counted, naturally } from '../format.js';

/**
 * @typedef {import('../fabric.js').Fabric} Fabric
 * @typedef {import('../fabric.js').Device} Device
 * @typedef {import('../fabric.js').Switch} Switch
 * @typedef {import('../fabric.js').Cable} Cable
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {w: number, h: number}} Area From its top left.
 * @typedef {Point & {w: number, h: number, label: string}} Box From its centre.
 * @typedef {Point & {texts: string[], room: number, align?: CanvasTextAlign, isStrong?: boolean}} Caption
 *   The first text that fits is shown.
 * @typedef {Area & {pod: number | null}} Frame
 * @typedef {{points: Point[], cables: Cable[]}} Bundle
 */

/** Beyond these, cables only make a fog. Those that matter are still drawn. */
const MOST_INNER_CABLES = 4000;
const MOST_CROSSING_CABLES = 400;
/** A tier whose switches would be closer than this is shown pod by pod. */
const LEAST_PITCH = 14;
const LOW_CARD = 72;
const LETTER = 6.8;

export class Scene {
  /** @type {Map<Device, Box>} */ boxes = new Map();
  /** @type {Caption[]} */ captions = [];
  /** @type {Frame[]} */ frames = [];
  /** @type {Bundle[]} */ bundles = [];
  /** Those that are drawn though nothing is special about them. @type {Cable[]} */ cables = [];
  /** Where a cable meets the open switch. @type {Map<Cable, Point>} */ sockets = new Map();
  /** The distance between neighbours, where there are no tiers. */ pitch = 0;
  isGrid = false;

  /** @param {number} width @param {number} height */
  constructor(width, height) {
    this.width = width;
    this.height = height;
  }

  /** @param {Switch[]} switches @param {(cable: Cable) => boolean} isWanted @param {number} limit */
  addCables(switches, isWanted, limit) {
    const all = switches.flatMap((it) => it.cables.filter((cable) => cable.a === it && isTrunk(cable) && this.boxes.has(cable.b) && isWanted(cable)));
    if (all.length <= limit) this.cables.push(...all);
  }
}

/** @param {Cable} cable */
const isInner = ({ a, b }) => a.spot?.pod === b.spot?.pod;

/** @param {Device[]} devices @param {(device: Device) => string} labelOf */
const labelWidth = (devices, labelOf) => LETTER * most(devices, (device) => labelOf(device).length) + 14;

/** @param {Device} device */
const labelOf = (device) => device.spot?.label ?? device.server ?? `…${device.guid.slice(-6)}`;

/** @param {Device} owner */
function hostsOf(owner) {
  const cables = owner.cables.filter((cable) => !isTrunk(cable)).sort((a, b) => portAt(a, owner) - portAt(b, owner));
  return [...new Set(cables.map((cable) => farEnd(cable, owner)))];
}

/**
 * With their names if those fit, and else as dots. Gives the height that they take.
 * @param {Scene} scene @param {Device[]} hosts @param {Area} area @param {number} count The most that any neighbour has.
 * @param {number} nameWidth
 */
function layHosts(scene, hosts, area, count, nameWidth) {
  const named = Math.min(Math.floor(area.w / nameWidth), Math.ceil(count / 2));
  const hasNames = named > 0 && Math.ceil(count / named) * 19 <= area.h;
  const dot = Math.min(10, area.w, Math.sqrt((area.w * area.h) / count));
  const columns = hasNames ? named : clamp(Math.round(area.w / dot), 1, count);
  const rows = Math.ceil(count / columns);
  const size = Math.min(10, area.w / columns, area.h / rows);
  const [w, h] = hasNames ? [nameWidth, 19] : [size, size];
  const gap = hasNames ? 3 : 0.22 * size;
  hosts.forEach((host, at) => {
    const x = area.x + area.w / 2 + w * ((at % columns) - (Math.min(columns, hosts.length) - 1) / 2);
    const y = area.y + h * (Math.floor(at / columns) + 0.5);
    if (!scene.boxes.has(host)) scene.boxes.set(host, { x, y, w: w - gap, h: h - gap, label: hasNames ? labelOf(host) : '' });
  });
  return count ? rows * h : 0;
}

/**
 * One tier, stretched over the width. A crowded one above the leaves is folded into several lines.
 * @param {Switch[]} row @param {Area} area @param {number} tallest
 */
function measureRow(row, area, tallest) {
  row.sort((a, b) => a.spot.x - b.spot.x);
  const [first, last] = [row[0].spot.x, row[row.length - 1].spot.x];
  const step = row.length > 1 ? least(row.map((it, at) => it.spot.x - (row[at - 1]?.spot.x ?? -1)), Number) : 1;
  const scale = area.w / (last - first + step);
  const lines = row[0].spot.tier > 1 ? clamp(Math.round(5 / (step * scale)), 1, 5) : 1;
  const pitch = step * scale * lines;
  const [wanted, room] = [labelWidth(row, labelOf), pitch - clamp(0.16 * pitch, 1, 10)];
  const isUpright = room < 0.75 * wanted && room >= 6.5 && tallest >= 40 && lines === 1;
  const isNamed = isUpright || (room >= 0.6 * wanted && tallest >= 14);
  const w = isNamed ? Math.min(room, isUpright ? 22 : Math.max(wanted, 56)) : Math.min(0.72 * pitch, 40);
  const h = isUpright ? Math.min(tallest, wanted * Math.min(1, w / 12)) : clamp(tallest / lines, 5, isNamed ? 24 : 8);
  const xOf = (/** @type {Switch} */ it) => area.x + scale * (it.spot.x - first + step / 2);
  return { row, lines, pitch, w, h, xOf, height: lines * (h + 1.5) - 1.5 };
}

/**
 * Tiers from the top down, with the hosts beneath their leaves.
 * @param {Scene} scene @param {Switch[]} switches @param {Area} area
 */
function layTiers(scene, switches, area) {
  const tiers = [...grouped(switches, (it) => it.spot.tier)].sort((a, b) => b[0] - a[0]);
  const rows = tiers.map(([, row]) => measureRow(row, area, area.h / (1.9 * tiers.length + 1)));
  const leaves = rows[rows.length - 1];
  const hosts = new Map(switches.map((it) => [it, hostsOf(it)]));
  const count = most(leaves.row, (leaf) => hosts.get(leaf)?.length ?? 0);
  const nameWidth = labelWidth(leaves.row.flatMap((leaf) => hosts.get(leaf) ?? []), labelOf);
  const below = { x: 0, y: 0, w: Math.min(0.9 * leaves.pitch, 360), h: Math.min(0.26 * area.h, 200) };
  const hasNames = (/** @type {typeof leaves} */ { row }) => row.some((it) => it.spot.runName);
  const captionRoom = hasNames(leaves) && leaves.row[0].spot.tier === 1 && area.h > 60 ? 14 : 0;
  const topRoom = hasNames(rows[0]) && rows[0].row[0].spot.pod === null && rows[0].row[0].spot.tier > 1 ? 16 : 0;
  const hostGap = clamp(0.03 * area.h, 2, 12);
  const hostRoom = count ? layHosts(scene, [], below, count, nameWidth) + hostGap : 0;
  const spare = area.h - hostRoom - captionRoom - topRoom - rows.reduce((sum, row) => sum + row.height, 0);
  const rise = rows.length > 1 ? Math.min(280, spare / (rows.length - 1)) : 0;

  let y = area.y + topRoom + (spare - rise * (rows.length - 1)) / 2;
  for (const { row, lines, w, h, xOf, height } of rows) {
    for (const run of grouped(row, (it) => it.spot.run).values()) {
      run.forEach((it, at) => {
        const column = run.slice(at - (at % lines), at - (at % lines) + lines);
        const x = (xOf(column[0]) + xOf(column[column.length - 1])) / 2;
        scene.boxes.set(it, { x, y: y + h / 2 + (at % lines) * (h + 1.5), w, h, label: it.spot.label });
        const own = hosts.get(it) ?? [];
        if (row === leaves.row && it.spot.tier === 1) layHosts(scene, own, { ...below, x: x - below.w / 2, y: y + height + hostGap }, count, nameWidth);
        else layHosts(scene, own, { x: x - w / 2, y: y + height + 2, w, h: 10 }, own.length, Infinity);
      });
      const [left, right, { runName, tier }] = [xOf(run[0]), xOf(run[run.length - 1]), run[0].spot];
      const captionY = tier === 1 && captionRoom ? y + height + hostRoom + 9 : row === rows[0].row && topRoom ? y - 9 : null;
      const texts = [runName, runName.replace(/^.*\D(?=\d)/, '')];
      if (runName && captionY !== null) scene.captions.push({ x: (left + right) / 2, y: captionY, texts, room: right - left + w + 6 });
    }
    y += height + rise;
  }
}

/** @param {Fabric} fabric @param {Switch[]} switches @param {number} width @param {number} height */
function tree(fabric, switches, width, height) {
  const scene = new Scene(width, height);
  const margin = width > 600 ? 66 : 10;
  const pods = grouped(switches.filter((it) => it.spot.tier === 1), (it) => it.spot.pod);
  layTiers(scene, switches, { x: margin, y: 14, w: width - margin - 14, h: height - (pods.size > 1 ? 50 : 28) });
  const boxOf = (/** @type {Device} */ it) => /** @type {Box} */ (scene.boxes.get(it));
  const top = most(fabric.switches, (it) => it.spot.tier);
  for (const [tier, [first]] of grouped(switches, (it) => it.spot.tier)) {
    const name = ['', 'Leaves', 'Spines'][tier] ?? (tier === top ? 'Core' : `Tier ${tier}`);
    if (top > 1) scene.captions.push({ x: 10, y: boxOf(first).y, texts: [name], room: margin - 12, align: 'left' });
  }
  if (pods.size > 1) framePods(scene, fabric, switches, 6);
  scene.addCables(switches, () => true, MOST_INNER_CABLES);
  return scene;
}

/** @param {Scene} scene @param {Fabric} fabric @param {Switch[]} switches @param {number} padding */
function framePods(scene, fabric, switches, padding) {
  for (const [pod, members] of grouped(switches, (it) => it.spot.pod)) {
    if (pod === null) continue;
    const boxes = members.flatMap((it) => [it, ...hostsOf(it)]).flatMap((it) => scene.boxes.get(it) ?? []);
    const [x, y] = [least(boxes, (it) => it.x - it.w / 2) - padding, least(boxes, (it) => it.y - it.h / 2) - padding];
    const [w, h] = [most(boxes, (it) => it.x + it.w / 2) + padding - x, most(boxes, (it) => it.y + it.h / 2) + padding - y];
    const extra = members.some((it) => it.spot.runName) ? 14 : 0;
    scene.frames.push({ x, y, w, h: h + extra, pod });
    scene.captions.push({ x: x + w / 2, y: y + h + extra + 10, texts: podNames(fabric.pods[pod]), room: w + 8, isStrong: true });
  }
}

/** @param {string} name */
const podNames = (name) => [name, name.replace(/^\D+/, '')];

/**
 * Rows of cards that fill the room. Pods far smaller than the rest share a low row at the end.
 * @param {Switch[][]} pods @param {number} width @param {number} room
 */
function arrange(pods, width, room) {
  const largest = most(pods, (pod) => pod.length);
  const { large = [], small = [] } = Object.fromEntries(grouped(pods.keys(), (pod) => (8 * pods[pod].length < largest ? 'small' : 'large')));
  const height = room - LOW_CARD * Math.sign(small.length);
  const aspect = clamp(largest / 28, 1.35, 3);
  const sizeWith = (/** @type {number} */ columns) => Math.min(width / columns / aspect, height / Math.ceil(large.length / columns));
  const columns = large.map((_, at) => at + 1).reduce((best, it) => (sizeWith(it) > sizeWith(best) ? it : best));
  /** @param {number[]} some @param {number} count @param {number} h */
  const rowsOf = (some, count, h) => [...grouped(some, (pod) => Math.floor(some.indexOf(pod) / count)).values()].map((row) => ({ row, w: width / count, h }));
  const tall = clamp(height / Math.ceil(large.length / columns), LOW_CARD, 310);
  return [...rowsOf(large, columns, tall), ...rowsOf(small, columns, LOW_CARD)];
}

/** A card for each pod, and one line from it to the core. @param {Fabric} fabric @param {number} width @param {number} height */
function cards(fabric, width, height) {
  const byPod = grouped(fabric.switches, (it) => it.spot.pod);
  const [core, pods] = [byPod.get(null) ?? [], fabric.pods.map((_, pod) => byPod.get(pod) ?? [])];
  const coreHeight = core.length ? 34 + 30 * new Set(core.map((it) => it.spot.tier)).size : 0;
  let y = coreHeight + 22;
  const rows = arrange(pods, width - 20, height - y);
  const lane = Math.min(3, width / 300);
  const gutter = 8 + lane * rows.length;
  const scene = new Scene(width, Math.max(height, rows.reduce((sum, row) => sum + row.h, y)));
  if (core.length) {
    scene.frames.push({ x: 10, y: 8, w: width - 20, h: coreHeight, pod: null });
    scene.captions.push({ x: 18, y: 20, texts: [`Core · ${counted(core.length, 'switch')}`], room: width, align: 'left', isStrong: true });
    layTiers(scene, core, { x: 18, y: 28, w: width - 36, h: coreHeight - 24 });
  }
  rows.forEach((shelf, depth) => {
    shelf.row.forEach((pod, column) => {
      const [x, w, h, name] = [10 + gutter + column * shelf.w, shelf.w - gutter, shelf.h - 8, fabric.pods[pod]];
      scene.frames.push({ x, y, w, h, pod });
      const servers = new Set(pods[pod].flatMap(hostsOf).flatMap((host) => host.server ?? [])).size;
      const texts = [...(servers ? [`${name} · ${counted(servers, 'server')}`] : []), ...podNames(name)];
      scene.captions.push({ x: x + 7, y: y + 12, texts, room: Math.max(w - 40, w / 2), align: 'left', isStrong: true });
      if (pods[pod].length) layTiers(scene, pods[pod], { x: x + 6, y: y + 24, w: w - 12, h: h - 30 });
      const riser = x - 6 - lane * depth;
      const cables = pods[pod].flatMap((it) => it.cables.filter((cable) => isTrunk(cable) && !isInner(cable)));
      if (cables.length) scene.bundles.push({ points: [{ x, y: y + 12 }, { x: riser, y: y + 12 }, { x: riser, y: 8 + coreHeight }], cables });
    });
    y += shelf.h;
  });
  scene.addCables(fabric.switches, isInner, MOST_INNER_CABLES * 1.5);
  return scene;
}

/** @param {Fabric} fabric @param {Switch[]} switches @param {number} width @param {number} height */
function flat(fabric, switches, width, height) {
  const scene = new Scene(width, height);
  scene.isGrid = fabric.shape === 'grid';
  const [left, top] = [least(switches, (it) => it.spot.x), least(switches, (it) => it.spot.y)];
  const spans = [most(switches, (it) => it.spot.x) - left, most(switches, (it) => it.spot.y) - top];
  const fits = [Math.min(170, (width - 30) / (spans[0] + 1)), Math.min(140, (height - 50) / (spans[1] + 1))];
  const [across, down] = fits.map((fit) => Math.min(fit, (scene.isGrid ? 1.7 : 1.5) * Math.min(...fits)));
  scene.pitch = Math.max(across, down);
  const [w, h] = [Math.min(0.74 * across, Math.max(56, labelWidth(switches, labelOf))), Math.min(0.4 * down, 24)];
  for (const it of switches) {
    const x = width / 2 + across * (it.spot.x - left - spans[0] / 2);
    const y = height / 2 - 12 + down * (it.spot.y - top - spans[1] / 2);
    scene.boxes.set(it, { x, y, w, h, label: it.spot.label });
    const hosts = hostsOf(it);
    layHosts(scene, hosts, { x: x - w / 2, y: y + h / 2 + 0.03 * down, w, h: 0.2 * down }, hosts.length, Infinity);
  }
  if (new Set(switches.map((it) => it.spot.pod)).size > 1) framePods(scene, fabric, switches, Math.min(10, 0.3 * down));
  scene.addCables(switches, isInner, MOST_INNER_CABLES);
  scene.addCables(switches, (cable) => !isInner(cable), scene.isGrid ? 0 : MOST_CROSSING_CABLES);
  return scene;
}

/** A switch with each of its cables. @param {Device} centre @param {number} width @param {number} height */
function star(centre, width, height) {
  const isAbove = (/** @type {Cable} */ cable) => (farEnd(cable, centre).spot?.tier ?? 0) >= (centre.spot?.tier ?? 0);
  const sides = grouped(centre.cables.filter((cable) => cable.a !== cable.b), isAbove);
  const scene = new Scene(Math.max(width, 13 * most([...sides.values()], (side) => side.length)), height);
  const hub = { x: scene.width / 2, y: height / 2, w: 0.78 * scene.width, h: 60, label: centre.name };
  scene.boxes.set(centre, hub);
  for (const [above, cables] of sides) {
    cables.sort((a, b) => portAt(a, centre) - portAt(b, centre));
    const sign = above ? -1 : 1;
    const neighbours = [...new Set(cables.map((cable) => farEnd(cable, centre)))];
    const fullLabel = (/** @type {Device} */ it) => (it.server ? it.name : labelOf(it));
    const [pitch, wanted] = [(scene.width - 20) / neighbours.length, labelWidth(neighbours, fullLabel)];
    const [w, h] = pitch > wanted + 6 ? [wanted, 26] : [Math.min(24, 0.85 * pitch), Math.min(wanted, 0.24 * height)];
    const y = hub.y + sign * Math.min(height / 2 - 12 - h / 2, 260);
    neighbours.forEach((it, at) => scene.boxes.set(it, { x: 10 + pitch * (at + 0.5), y, w, h, label: fullLabel(it) }));
    cables.forEach((cable, at) => {
      const x = hub.x + hub.w * ((at + 0.5) / cables.length - 0.5);
      scene.sockets.set(cable, { x, y: hub.y + (sign * hub.h) / 2 });
      scene.captions.push({ x, y: hub.y + sign * (hub.h / 2 - 9), texts: [String(portAt(cable, centre))], room: hub.w / cables.length });
    });
    scene.cables.push(...cables);
  }
  return scene;
}

/** Adapters that are cabled to each other. @param {Fabric} fabric @param {number} width @param {number} height */
function backToBack({ hosts, cables }, width, height) {
  const scene = new Scene(width, height);
  const w = Math.min(200, width / (hosts.length + 1));
  [...hosts].sort((a, b) => naturally(a.name, b.name)).forEach((host, at) => {
    scene.boxes.set(host, { x: (width * (at + 0.5)) / hosts.length, y: height / 2, w, h: 30, label: host.name });
  });
  scene.pitch = width;
  scene.cables = [...cables.values()];
  return scene;
}

/** Whether the whole fabric is too crowded to name its switches. @param {Fabric} fabric @param {number} width */
export function isCrowded({ switches, pods, shape }, width) {
  const widest = most([...grouped(switches, (it) => it.spot.tier).values()], (row) => row.length);
  return pods.length > 1 && (shape === 'tree' ? (width - 80) / (1.35 * widest) < LEAST_PITCH : switches.length > 100);
}

/**
 * @param {Fabric} fabric @param {Device | number | null} open A switch, a pod, or nothing.
 * @param {number} width @param {number} height
 */
export function sceneOf(fabric, open, width, height) {
  if (open !== null && typeof open !== 'number') return star(open, width, height);
  if (!fabric.switches.length) return backToBack(fabric, width, height);
  const isAbove = (/** @type {Switch} */ it) => it.spot.pod === null && it.cables.some((cable) => farEnd(cable, it).spot?.pod === open);
  const switches = fabric.switches.filter((it) => open === null || it.spot.pod === open || isAbove(it));
  if (fabric.shape !== 'tree') return flat(fabric, switches, width, height);
  return open === null && isCrowded(fabric, width) ? cards(fabric, width, height) : tree(fabric, switches, width, height);
}
