// One switch, with each of its cables.

import { grouped, most } from '../collections.js';
import { farEnd, portAt } from '../fabric.js';
import { Scene, labelOf, labelWidth } from './scene.js';

/** @import { Cable, Device } from '../fabric.js' */

/** @param {Device} centre @param {number} width @param {number} height */
export function star(centre, width, height) {
  const isAbove = (/** @type {Cable} */ cable) => (farEnd(cable, centre).spot?.tier ?? 0) >= (centre.spot?.tier ?? 0);
  const sides = grouped(
    centre.cables.filter((cable) => cable.a !== cable.b),
    isAbove,
  );
  const scene = new Scene(Math.max(width, 13 * most([...sides.values()], (side) => side.length)), height);
  const hub = { x: scene.width / 2, y: height / 2, w: 0.78 * scene.width, h: 60, label: centre.name };
  scene.boxes.set(centre, hub);
  for (const [above, cables] of sides) {
    cables.sort((a, b) => portAt(a, centre) - portAt(b, centre));
    const sign = above ? -1 : 1;
    const neighbours = [...new Set(cables.map((cable) => farEnd(cable, centre)))];
    const fullLabel = (/** @type {Device} */ it) => (it.server ? it.name.slice(0, 32) : labelOf(it));
    const [pitch, wanted] = [(scene.width - 20) / neighbours.length, labelWidth(neighbours, fullLabel)];
    const [w, h] = pitch > wanted + 6 ? [wanted, 26] : [Math.min(24, 0.85 * pitch), Math.min(wanted, 0.24 * height)];
    const y = hub.y + sign * Math.min(height / 2 - 12 - h / 2, 260);
    neighbours.forEach((it, at) => scene.boxes.set(it, { x: 10 + pitch * (at + 0.5), y, w, h, label: fullLabel(it) }));
    cables.forEach((cable, at) => {
      const x = hub.x + hub.w * ((at + 0.5) / cables.length - 0.5);
      scene.sockets.set(cable, { x, y: hub.y + (sign * hub.h) / 2 });
      scene.captions.push({
        x,
        y: hub.y + sign * (hub.h / 2 - 9),
        texts: [String(portAt(cable, centre))],
        room: hub.w / cables.length,
      });
    });
    scene.cables.push(...cables);
  }
  return scene;
}
