// Draws a scene. It is grey, but for what is wrong, chosen or coloured.

import { clamp, grouped, most } from '../collections.js';
import { TROUBLES, isTrunk, podOf } from '../fabric.js';
import { boxOf, curveOf } from './geometry.js';

/**
 * @typedef {import('./scene.js').Scene} Scene
 * @typedef {import('./scene.js').Box} Box
 * @typedef {import('./scene.js').Point} Point
 * @typedef {import('./geometry.js').Curve} Curve
 * @typedef {import('../fabric.js').Cable} Cable
 * @typedef {import('../fabric.js').Part} Part
 * @typedef {import('../fabric.js').Trouble} Trouble
 * @typedef {{troubles: Map<Part, Trouble>, colouring: import('./colouring.js').Colouring, chosen: Part[], isRoute: boolean}} Emphasis
 * @typedef {Point & {zoom: number}} Camera Where the scene's top left is on the canvas.
 */

/** Of each sort, so that a large failure does not bury the map. */
const MOST_LOUD_CABLES = 300;
const MOST_SIGNS = 200;
const MOST_TAGS = 48;
/** @type {Record<Trouble, [colour: string, dash: number[]]>} */
const STROKES = {
  down: ['error', [6, 4]],
  error: ['error', []],
  warning: ['warning', []],
  drained: ['drained', [2, 4]],
};

export class Painter {
  /** The cables that stand out, which the pointer can pick even in a crowd. @type {Map<Cable, Curve>} */
  loud = new Map();

  /** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {Camera} camera @param {Emphasis} emphasis */
  constructor(pen, scene, camera, emphasis) {
    this.pen = pen;
    this.scene = scene;
    this.camera = camera;
    this.emphasis = emphasis;
    const style = getComputedStyle(document.body);
    /** @type {Record<string, string>} */
    const known = {};
    /** @param {string} name */
    this.colour = (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
    this.family = style.fontFamily;
  }

  /** @param {Point} point @returns {[number, number]} */
  at({ x, y }) {
    return [this.camera.x + x * this.camera.zoom, this.camera.y + y * this.camera.zoom];
  }

  /** @param {{x: number, y: number, w: number, h: number}} box @returns {[number, number, number, number]} */
  rectangle({ x, y, w, h }) {
    return [...this.at({ x: x - w / 2, y: y - h / 2 }), w * this.camera.zoom, h * this.camera.zoom];
  }

  paint() {
    const { pen } = this;
    [pen.lineCap, pen.lineJoin, pen.textBaseline] = ['round', 'round', 'middle'];
    this.frames();
    this.quietCables();
    this.loudCables();
    this.devices();
    this.captions();
    this.outlines();
    this.tags();
    this.signs();
  }

  /** @param {string} colour @param {number} width @param {number[]} [dash] */
  setStroke(colour, width, dash = []) {
    [this.pen.strokeStyle, this.pen.lineWidth] = [this.colour(colour), width];
    this.pen.setLineDash(dash);
  }

  /** @param {number} size @param {string} colour @param {CanvasTextAlign} [align] @param {number} [weight] */
  setType(size, colour, align = 'center', weight = 400) {
    [this.pen.font, this.pen.fillStyle, this.pen.textAlign] = [
      `${weight} ${size}px ${this.family}`,
      this.colour(colour),
      align,
    ];
  }

  frames() {
    const { pen, scene, emphasis } = this;
    for (const { points, cables } of scene.bundles) {
      const level = most(cables, (cable) => emphasis.colouring.tints.get(cable)?.level ?? 0);
      this.setStroke(level ? `heat-${level}` : 'cable', 1.2 + 0.35 * level);
      pen.globalAlpha = level ? 1 : 0.6;
      pen.beginPath();
      points.forEach((point) => pen.lineTo(...this.at(point)));
      pen.stroke();
    }
    pen.globalAlpha = 1;
    pen.fillStyle = this.colour('frame');
    this.setStroke('rule', 1);
    for (const frame of scene.frames) {
      pen.beginPath();
      pen.roundRect(...this.at(frame), frame.w * this.camera.zoom, frame.h * this.camera.zoom, 7);
      pen.fill();
      pen.stroke();
    }
  }

  /** One by one, since a single path of many crossing lines is far slower. @param {Cable[]} cables @param {boolean} [isLoud] */
  strokeCables(cables, isLoud) {
    const { pen } = this;
    for (const cable of cables) {
      const curve = curveOf(this.scene, cable);
      if (!curve) continue;
      if (isLoud) this.loud.set(cable, curve);
      pen.beginPath();
      pen.moveTo(...this.at(curve[0]));
      pen.quadraticCurveTo(...this.at(curve[1]), ...this.at(curve[2]));
      pen.stroke();
    }
  }

  quietCables() {
    const { pen, scene, emphasis } = this;
    const crowd = scene.cables.length / (scene.bundles.length ? 3 : 1) / this.camera.zoom;
    pen.globalAlpha = clamp(6 / Math.sqrt(crowd), 0.13, 0.8) * (emphasis.chosen.length ? 0.6 : 1);
    this.setStroke('cable', 1);
    this.strokeCables(scene.cables.filter((cable) => cable.isUp));

    const drawn = new Set(scene.cables);
    const tinted = /** @type {Cable[]} */ ([...emphasis.colouring.tints.keys()].filter((part) => 'a' in part));
    const levels = [...grouped(tinted, (cable) => emphasis.colouring.tints.get(cable)?.level ?? 0)].sort(
      (a, b) => a[0] - b[0],
    );
    for (const [level, all] of levels) {
      const cables = all.filter((cable) => drawn.has(cable) || (isTrunk(cable) && all.length <= MOST_LOUD_CABLES / 10));
      pen.globalAlpha = clamp(16 / Math.sqrt(cables.length), 0.3, 1);
      this.setStroke(`heat-${level}`, (0.6 + 0.6 * level) * Math.max(0.5, pen.globalAlpha));
      this.strokeCables(cables, cables.length <= MOST_LOUD_CABLES);
    }
    pen.globalAlpha = 1;
  }

  loudCables() {
    const { pen, scene, emphasis } = this;
    const { troubles, chosen, isRoute } = emphasis;
    const cablesOf = (/** @type {Part} */ part) =>
      'a' in part ? [part] : isRoute || scene.sockets.size ? [] : part.cables;
    const picked = chosen.flatMap(cablesOf).filter((cable) => cable.isUp || chosen.includes(cable));
    this.setStroke('accent', isRoute || picked.length === 1 ? 3 : 1.2);
    if (picked.length <= MOST_LOUD_CABLES)
      this.strokeCables(
        picked.filter((cable) => isRoute || isTrunk(cable) || picked.length === 1),
        true,
      );
    for (const trouble of [...TROUBLES].reverse()) {
      const cables = /** @type {Cable[]} */ (
        [...troubles].filter(([part, its]) => its === trouble && 'a' in part).map(([part]) => part)
      );
      const [colour, dash] = STROKES[trouble];
      // A dead switch has the sign, and its cables are only its consequence.
      const { own = [], implied = [] } = Object.fromEntries(
        grouped(cables, (cable) => (cable.a.isUp && cable.b.isUp ? 'own' : 'implied')),
      );
      pen.globalAlpha = 0.45;
      this.setStroke(colour, 1, dash);
      this.strokeCables(implied.filter((cable) => isTrunk(cable) || scene.sockets.size).slice(0, MOST_LOUD_CABLES));
      pen.globalAlpha = 1;
      this.setStroke(colour, 2, dash);
      this.strokeCables(own.slice(0, MOST_LOUD_CABLES), true);
    }
  }

  devices() {
    const { pen, emphasis } = this;
    const { width, height } = pen.canvas;
    for (const [device, box] of this.scene.boxes) {
      const [x, y, w, h] = this.rectangle(box);
      if (x > width || y > height || x + w < 0 || y + h < 0) continue;
      const trouble = emphasis.troubles.get(device);
      const tint = emphasis.colouring.tints.get(device);
      const type = Math.min(12, 0.9 * Math.min(w, h), (Math.max(w, h) - 4) / (0.56 * box.label.length));
      if (type < 6.5 || !box.label) {
        pen.fillStyle = this.colour(trouble && !tint ? STROKES[trouble][0] : device.spot ? 'switch' : 'host');
        pen.fillRect(x, y, w, h);
        if (!tint) continue;
        pen.fillStyle = this.colour(tint.colour);
        const filled = device.spot ? (h * (tint.level + 1)) / 5 : h;
        pen.fillRect(x, y + h - filled, w, filled);
        continue;
      }
      pen.beginPath();
      pen.roundRect(x, y, w, h, Math.min(4, w / 4));
      pen.fillStyle = this.colour(device.spot ? 'box' : 'paper');
      pen.fill();
      if (tint) {
        [pen.globalAlpha, pen.fillStyle] = [0.08 + 0.08 * tint.level, this.colour(tint.colour)];
        pen.fill();
        pen.globalAlpha = 1;
      }
      if (trouble)
        this.setStroke(
          STROKES[trouble][0],
          1.6,
          STROKES[trouble][1].map((length) => length / 1.5),
        );
      else this.setStroke(tint?.colour ?? (device.spot ? 'switch' : 'host'), 1);
      pen.stroke();
      this.setType(Math.floor(type * 2) / 2, device.isUp ? 'ink' : 'faint');
      pen.save();
      pen.translate(x + w / 2, y + h / 2);
      pen.rotate(h > w ? -Math.PI / 2 : 0);
      pen.fillText(box.label, 0, 0.5, Math.max(w, h) - 4);
      pen.restore();
    }
  }

  captions() {
    for (const caption of this.scene.captions) {
      this.setType(
        caption.isStrong ? 12 : 11,
        caption.isStrong ? 'ink' : 'faint',
        caption.align,
        caption.isStrong ? 600 : 400,
      );
      const text = caption.texts.find((it) => this.pen.measureText(it).width <= caption.room * this.camera.zoom);
      if (text) this.pen.fillText(text, ...this.at(caption));
    }
  }

  outlines() {
    const { chosen, isRoute } = this.emphasis;
    this.setStroke('accent', 2);
    for (const part of new Set(chosen.flatMap((it) => ('a' in it ? [it.a, it.b] : [it])))) {
      const box = this.scene.boxes.get(part);
      if (!box) continue;
      const [x, y, w, h] = this.rectangle(box);
      const margin = Math.min(w, h) < 8 && (isRoute || chosen.length < 20) ? 3 : 1;
      this.pen.beginPath();
      this.pen.roundRect(x - margin, y - margin, w + 2 * margin, h + 2 * margin, 4);
      this.pen.stroke();
    }
  }

  /** Names each tenant or job once in each pod, where that covers no other name. */
  tags() {
    const { pen } = this;
    /** @type {[number, number, number][]} */
    const taken = [];
    for (const { name, colour, members } of this.emphasis.colouring.tags.slice(0, MOST_TAGS)) {
      for (const some of grouped(
        members.filter((host) => this.scene.boxes.has(host)),
        podOf,
      ).values()) {
        this.setType(10, 'ink', 'center', 600);
        const [text, w] = [name.slice(0, 14), pen.measureText(name.slice(0, 14)).width + 8];
        const corners = some.map((host) => this.rectangle(/** @type {Box} */ (this.scene.boxes.get(host))));
        const free = corners.find(([x, y]) =>
          taken.every(([a, b, wide]) => Math.abs(a - x) > (w + wide) / 2 || Math.abs(b - y) > 14),
        );
        if (!free) continue;
        const [x, y] = [free[0] + free[2] / 2, free[1] - 8];
        taken.push([free[0], free[1], w]);
        pen.beginPath();
        pen.roundRect(x - w / 2, y - 7, w, 14, 7);
        pen.fillStyle = this.colour('paper');
        pen.fill();
        this.setStroke(colour, 1.5);
        pen.stroke();
        pen.fillStyle = this.colour('ink');
        pen.fillText(text, x, y + 0.5);
      }
    }
  }

  signs() {
    const { scene } = this;
    const isImplied = (/** @type {Part} */ part) =>
      'a' in part ? !part.a.isUp || !part.b.isUp : !part.spot && part.cables.every((it) => !it.a.isUp && !it.b.isUp);
    const troubles = [...this.emphasis.troubles].filter(([part]) => !isImplied(part));
    for (const [part, trouble] of troubles.slice(0, MOST_SIGNS).reverse()) {
      const box = boxOf(scene, part);
      if (!box) continue;
      const [x, y, w, h] = this.rectangle(box);
      const isLarge = Math.max(w, h) > 24 && !('a' in part && isTrunk(part));
      this.sign(trouble, isLarge && w > h ? x + w : x + w / 2, isLarge ? y - (w > h ? 1 : 7) : y + h / 2);
    }
    for (const frame of scene.bundles.length ? scene.frames : []) {
      const own = troubles.filter(([part]) =>
        ('a' in part ? [part.a, part.b] : [part]).some((device) => podOf(device) === frame.pod),
      );
      const worst = TROUBLES.find((trouble) => own.some((it) => it[1] === trouble));
      if (!worst) continue;
      const [x, y] = this.at({ x: frame.x + frame.w, y: frame.y });
      this.setType(12, 'ink', 'right', 600);
      this.pen.fillText(String(own.length), x - 8, y + 12.5);
      this.sign(worst, x - 19 - this.pen.measureText(String(own.length)).width, y + 12);
    }
  }

  /** The same shapes as the style sheet's. @param {Trouble} trouble @param {number} x @param {number} y */
  sign(trouble, x, y) {
    const { pen } = this;
    const shapes = {
      down: ['M-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0', 'M-2.6-2.6l5.2 5.2m0-5.2l-5.2 5.2'],
      error: ['M0-8L8 0 0 8-8 0z', 'M0-3.4v3.6m0 3v.1'],
      warning: ['M0-7.5L8 6H-8z', 'M0-2.6v3.2m0 2.8v.1'],
      drained: ['M-6-6H6V6H-6z', 'M-2-2.6v5.2m4 0v-5.2'],
    };
    const [outline, mark] = shapes[trouble].map((path) => new Path2D(path));
    pen.save();
    pen.translate(x, y);
    this.setStroke('paper', 2.5);
    pen.stroke(outline);
    pen.fillStyle = this.colour(STROKES[trouble][0]);
    pen.fill(outline);
    pen.lineWidth = 1.7;
    pen.stroke(mark);
    pen.restore();
  }
}
