// What the map holds, and where. Units are pixels at the first zoom.

import { clamp, grouped, least, most } from '../collections.js';
import { farEnd, isTrunk, portAt } from '../fabric.js';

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

/** Beyond so many, cables only make a fog. Those that matter are still drawn. */
export const MOST_INNER_CABLES = 4000;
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
    const all = switches.flatMap((it) =>
      it.cables.filter((cable) => cable.a === it && isTrunk(cable) && this.boxes.has(cable.b) && isWanted(cable)),
    );
    if (all.length <= limit) this.cables.push(...all);
  }
}

/** @param {Cable} cable */
export const isInner = ({ a, b }) => a.spot?.pod === b.spot?.pod;

/** @param {Device[]} devices @param {(device: Device) => string} labelOf */
export const labelWidth = (devices, labelOf) => LETTER * most(devices, (device) => labelOf(device).length) + 14;

/** @param {Device} device */
export const labelOf = (device) => device.spot?.label ?? device.server ?? `…${device.guid.slice(-6)}`;

/** @param {Device} owner */
export function hostsOf(owner) {
  const cables = owner.cables.filter((cable) => !isTrunk(cable)).sort((a, b) => portAt(a, owner) - portAt(b, owner));
  return [...new Set(cables.map((cable) => farEnd(cable, owner)))];
}

/**
 * With their names if those fit, and else as dots. Gives the height that they take.
 * @param {Scene} scene @param {Device[]} hosts @param {Area} area @param {number} count The most that any neighbour has.
 * @param {number} nameWidth
 */
export function layHosts(scene, hosts, area, count, nameWidth) {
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
    if (!scene.boxes.has(host))
      scene.boxes.set(host, { x, y, w: w - gap, h: h - gap, label: hasNames ? labelOf(host) : '' });
  });
  return count ? rows * h : 0;
}

/** @param {Scene} scene @param {Fabric} fabric @param {Switch[]} switches @param {number} padding */
export function framePods(scene, fabric, switches, padding) {
  for (const [pod, members] of grouped(switches, (it) => it.spot.pod)) {
    if (pod === null) continue;
    const boxes = members.flatMap((it) => [it, ...hostsOf(it)]).flatMap((it) => scene.boxes.get(it) ?? []);
    const [x, y] = [least(boxes, (it) => it.x - it.w / 2) - padding, least(boxes, (it) => it.y - it.h / 2) - padding];
    const [w, h] = [
      most(boxes, (it) => it.x + it.w / 2) + padding - x,
      most(boxes, (it) => it.y + it.h / 2) + padding - y,
    ];
    const extra = members.some((it) => it.spot.runName) ? 14 : 0;
    scene.frames.push({ x, y, w, h: h + extra, pod });
    scene.captions.push({
      x: x + w / 2,
      y: y + h + extra + 10,
      texts: podNames(fabric.pods[pod]),
      room: w + 8,
      isStrong: true,
    });
  }
}

/** @param {string} name */
export const podNames = (name) => [name, name.replace(/^\D+/, '')];
