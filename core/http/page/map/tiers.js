// A tree, or a pod of one, tier by tier.

import { clamp, grouped, least, most } from '../collections.js';
import { MOST_INNER_CABLES, Scene, framePods, hostsOf, labelOf, labelWidth, layHosts } from './scene.js';

/** @import { Device, Fabric, Switch } from '../fabric.js' */
/** @import { Area, Box } from './scene.js' */

/**
 * One tier, stretched over the width. A crowded one above the leaves is folded into several lines.
 * @param {Switch[]} row @param {Area} area @param {number} tallest
 */
function measureRow(row, area, tallest) {
  row.sort((a, b) => a.spot.x - b.spot.x);
  const [first, last] = [row[0].spot.x, row[row.length - 1].spot.x];
  const step =
    row.length > 1
      ? least(
          row.map((it, at) => it.spot.x - (row[at - 1]?.spot.x ?? -1)),
          Number,
        )
      : 1;
  const scale = area.w / (last - first + step);
  const lines = row[0].spot.tier > 1 ? clamp(Math.round(5 / (step * scale)), 1, 5) : 1;
  const pitch = step * scale * lines;
  const [wanted, room] = [labelWidth(row, labelOf), pitch - clamp(0.16 * pitch, 1, 10)];
  const isUpright = room < Math.min(0.75 * wanted, tallest) && room >= 6.5 && tallest >= 40 && lines === 1;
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
export function layTiers(scene, switches, area) {
  const tiers = [...grouped(switches, (it) => it.spot.tier)].sort((a, b) => b[0] - a[0]);
  const rows = tiers.map(([, row]) => measureRow(row, area, area.h / (1.9 * tiers.length + 1)));
  const leaves = rows[rows.length - 1];
  const hosts = new Map(switches.map((it) => [it, hostsOf(it)]));
  const count = most(leaves.row, (leaf) => hosts.get(leaf)?.length ?? 0);
  const nameWidth = labelWidth(
    leaves.row.flatMap((leaf) => hosts.get(leaf) ?? []),
    labelOf,
  );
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
        if (row === leaves.row && it.spot.tier === 1)
          layHosts(scene, own, { ...below, x: x - below.w / 2, y: y + height + hostGap }, count, nameWidth);
        else layHosts(scene, own, { x: x - w / 2, y: y + height + 2, w, h: 10 }, own.length, Infinity);
      });
      const [left, right, { runName, tier }] = [xOf(run[0]), xOf(run[run.length - 1]), run[0].spot];
      const captionY =
        tier === 1 && captionRoom ? y + height + hostRoom + 9 : row === rows[0].row && topRoom ? y - 9 : null;
      const texts = [runName, runName.replace(/^.*\D(?=\d)/, '')];
      if (runName && captionY !== null)
        scene.captions.push({ x: (left + right) / 2, y: captionY, texts, room: right - left + w + 6 });
    }
    y += height + rise;
  }
}

/** @param {Fabric} fabric @param {Switch[]} switches @param {number} width @param {number} height */
export function tree(fabric, switches, width, height) {
  const scene = new Scene(width, height);
  const margin = width > 600 ? 66 : 10;
  const pods = grouped(
    switches.filter((it) => it.spot.tier === 1),
    (it) => it.spot.pod,
  );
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
