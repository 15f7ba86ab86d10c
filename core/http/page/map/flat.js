// Fabrics that have no tiers.

import { least, most } from '../collections.js';
import { naturally } from '../format.js';
import { MOST_INNER_CABLES, Scene, framePods, hostsOf, isInner, labelOf, labelWidth, layHosts } from './scene.js';

/** @import { Fabric, Switch } from '../fabric.js' */

const MOST_CROSSING_CABLES = 400;

/** @param {Fabric} fabric @param {Switch[]} switches @param {number} width @param {number} height */
export function flat(fabric, switches, width, height) {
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

/** Adapters that are cabled to each other. @param {Fabric} fabric @param {number} width @param {number} height */
export function backToBack({ hosts, cables }, width, height) {
  const scene = new Scene(width, height);
  const w = Math.min(200, width / (hosts.length + 1));
  [...hosts]
    .sort((a, b) => naturally(a.name, b.name))
    .forEach((host, at) => {
      scene.boxes.set(host, { x: (width * (at + 0.5)) / hosts.length, y: height / 2, w, h: 30, label: host.name });
    });
  scene.pitch = width;
  scene.cables = [...cables.values()];
  return scene;
}
