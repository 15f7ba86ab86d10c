// Panning and zooming. While they last the picture is only moved, and it is painted again afterwards.

import { clamp } from '../collections.js';

/** @typedef {import('./scene.js').Point} Point */

const SETTLING_MS = 120;
const MOST_ZOOM = 24;
/** How much is painted beyond each edge while zoomed in, so that a drag shows no blank. */
const OVERHANG = 0.35;

export class Viewport {
  camera = { x: 0, y: 0, zoom: 1 };
  size = { width: 1, height: 1 };
  #painted = { x: 0, y: 0, zoom: 1 };
  #scene = { width: 1, height: 1 };
  #timer = 0;
  /** @type {Map<number, Point>} */ #pointers = new Map();
  #travelled = 0;

  /**
   * @param {HTMLElement} frame @param {HTMLCanvasElement} canvas
   * @param {{paint: () => void, moved: () => void, point: (at: Point | null) => void, tap: (at: Point) => void}} on
   */
  constructor(frame, canvas, on) {
    this.frame = frame;
    this.canvas = canvas;
    this.on = on;
    frame.addEventListener(
      'wheel',
      (event) => {
        event.preventDefault();
        this.zoomBy(Math.exp(clamp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002), -0.5, 0.5)), this.#place(event));
      },
      { passive: false },
    );
    frame.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      frame.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#place(event));
      this.#travelled = this.#pointers.size > 1 ? Infinity : 0;
    });
    frame.addEventListener('pointermove', (event) => this.#drag(event));
    frame.addEventListener('pointerup', (event) => {
      if (this.#pointers.delete(event.pointerId) && this.#travelled < 6) on.tap(this.#inScene(this.#place(event)));
    });
    frame.addEventListener('pointercancel', (event) => this.#pointers.delete(event.pointerId));
    frame.addEventListener('pointerleave', () => on.point(null));
  }

  /** @param {MouseEvent} event */
  #place({ clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  /** @param {Point} point */
  #inScene({ x, y }) {
    return { x: (x - this.camera.x) / this.camera.zoom, y: (y - this.camera.y) / this.camera.zoom };
  }

  /** @param {Point} point */
  onScreen({ x, y }) {
    return { x: this.camera.x + x * this.camera.zoom, y: this.camera.y + y * this.camera.zoom };
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    const [before, now] = [this.#pointers.get(event.pointerId), this.#place(event)];
    if (!before) return this.on.point(this.#inScene(now));
    const other = [...this.#pointers.values()].find((it) => it !== before);
    this.#pointers.set(event.pointerId, now);
    this.#travelled += Math.hypot(now.x - before.x, now.y - before.y);
    if (!other) return this.panBy(now.x - before.x, now.y - before.y);
    return this.zoomBy(
      Math.hypot(now.x - other.x, now.y - other.y) / (Math.hypot(before.x - other.x, before.y - other.y) || 1),
      other,
    );
  }

  get #leastZoom() {
    return Math.min(this.size.width / this.#scene.width, this.size.height / this.#scene.height);
  }

  /** @param {{width: number, height: number}} scene @param {boolean} isNew */
  show(scene, isNew) {
    this.#scene = scene;
    this.camera.zoom = isNew ? this.#leastZoom : Math.max(this.#leastZoom, this.camera.zoom);
    this.#confine();
  }

  #confine() {
    /** @param {number} offset @param {number} spare */
    const within = (offset, spare) => (spare >= 0 ? spare / 2 : clamp(offset, spare, 0));
    const { x, y, zoom } = this.camera;
    this.camera = {
      x: within(x, this.size.width - this.#scene.width * zoom),
      y: within(y, this.size.height - this.#scene.height * zoom),
      zoom,
    };
    this.frame.classList.toggle('zoomed', zoom > this.#leastZoom);
  }

  /** @param {number} dx @param {number} dy */
  panBy(dx, dy) {
    this.camera.x += dx;
    this.camera.y += dy;
    this.#confine();
    this.#movePicture();
    this.on.moved();
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(this.on.paint, SETTLING_MS);
  }

  /** @param {number} factor @param {Point} [about] */
  zoomBy(factor, about = { x: this.size.width / 2, y: this.size.height / 2 }) {
    const fixed = this.#inScene(about);
    this.camera.zoom = clamp(this.camera.zoom * factor, this.#leastZoom, MOST_ZOOM);
    const now = this.onScreen(fixed);
    this.panBy(about.x - now.x, about.y - now.y);
  }

  /** @param {Point} point */
  reveal(point) {
    const { x, y } = this.onScreen(point);
    const [dx, dy] = [clamp(x, 0, this.size.width) - x, clamp(y, 0, this.size.height) - y];
    if (dx || dy) this.panBy(dx + 60 * Math.sign(dx), dy + 60 * Math.sign(dy));
  }

  #movePicture() {
    const scale = this.camera.zoom / this.#painted.zoom;
    const [x, y] = [this.camera.x - this.#painted.x * scale, this.camera.y - this.#painted.y * scale];
    this.canvas.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }

  /** Clears the canvas, and gives the pen and the camera to paint it with. */
  begin() {
    const { canvas, camera, size } = this;
    const overhang = camera.zoom > this.#leastZoom ? OVERHANG : 0;
    const [extraX, extraY] = [size.width, size.height].map((length) => Math.round(overhang * length));
    const [width, height] = [size.width + 2 * extraX, size.height + 2 * extraY];
    [canvas.width, canvas.height] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
    [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
    this.#painted = { x: camera.x + extraX, y: camera.y + extraY, zoom: camera.zoom };
    this.#movePicture();
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    pen.scale(devicePixelRatio, devicePixelRatio);
    return { pen, camera: this.#painted };
  }
}
