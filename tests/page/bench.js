// Times the page on a fabric: RSM=target/release/rsm node tests/page/bench.js FABRIC

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Lab, PATIENCE_MS, launchBrowser, until } from './harness.js';

const RUNS = 9;
const PAGES = 20;
/** Between two pulls. */
const REST_MS = 2000;

/** @param {string} what @param {number[]} figures @param {string} unit */
function report(what, figures, unit) {
  const sorted = [...figures].sort((a, b) => a - b).map((figure) => figure.toFixed(1));
  console.log(`${what.padEnd(44)} median ${sorted[sorted.length >> 1]} ${unit}, from ${sorted[0]} to ${sorted.at(-1)}`);
}

const [fabric = 'ft3:24'] = process.argv.slice(2);
const [lab, browser] = [new Lab(), await launchBrowser()];
try {
  const manager = await lab.manager(['--sim', existsSync(fabric) ? resolve(fabric) : fabric]);
  await manager.swept();
  await until(async () => (await manager.call('page/changes')).patches[0]?.counters);

  /** @type {{nodes: {guid: string, type: string}[], cables: {ends: {node: string, port: number}[]}[]}} */
  const { nodes, cables } = await manager.call('topology');
  const switches = new Set(nodes.filter((node) => /switch/i.test(node.type)).map((node) => node.guid));
  const trunks = cables.filter(({ ends }) => ends.every((end) => switches.has(end.node)));
  let pulls = 0;
  const nextCable = () => trunks[(++pulls * 7919) % trunks.length].ends.map((end) => `${end.node}:${end.port}`)[0];

  /** Opens the link with an empty cache, and waits until the findings and the map are painted. */
  async function open() {
    const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
    page.setDefaultTimeout(PATIENCE_MS);
    const [network, meter] = [await page.context().newCDPSession(page), { kilobytes: 0 }];
    network.on('Network.loadingFinished', (event) => (meter.kilobytes += event.encodedDataLength / 1000));
    await network.send('Network.enable');
    await page.goto(manager.link, { waitUntil: 'commit' });
    const painted = await page.waitForFunction(
      () => document.querySelector('.finding') && document.querySelector('#trail .faint') && performance.now(),
    );
    return { page, meter, milliseconds: Number(await painted.jsonValue()), kilobytes: meter.kilobytes };
  }

  const views = [];
  for (let run = 0; run < RUNS; run++) {
    const view = await open();
    views.push(view);
    await view.page.close();
  }
  report(
    'First view',
    views.map((view) => view.milliseconds),
    'ms',
  );
  report(
    'First view, bytes',
    views.map((view) => view.kilobytes),
    'KB',
  );

  const { page, meter } = await open();
  const [delays, sizes] = [/** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
  for (let run = 0; run < RUNS; run++) {
    await sleep(REST_MS);
    // The legend counts what is down, and is filled as the map is painted.
    const seen = page.waitForFunction(
      (count) => document.querySelector('#legend li')?.textContent === `down${count}` && Date.now(),
      run + 1,
    );
    const [before, pulledAt] = [meter.kilobytes, Date.now()];
    await manager.call('simulate', { command: `pull ${nextCable()}` });
    delays.push(Number(await (await seen).jsonValue()) - pulledAt);
    await sleep(1000);
    sizes.push(meter.kilobytes - before);
  }
  report('From a pull to the screen', delays, 'ms');
  report('A pull, bytes', sizes, 'KB');
  const before = meter.kilobytes;
  await sleep(10_000);
  report('At rest', [(meter.kilobytes - before) / 10], 'KB/s');

  for (let step = 0; step < 2; step++) await page.getByRole('button', { name: 'Zoom in' }).click();
  await sleep(REST_MS);
  await page.mouse.move(900, 350);
  await page.mouse.down();
  const frames = page.evaluate(async () => {
    const times = /** @type {number[]} */ ([]);
    while (times.length < 180) times.push(await new Promise(requestAnimationFrame));
    return times.slice(1).map((time, at) => time - times[at]);
  });
  for (let step = 0; step < 180; step++)
    await page.mouse.move(900 + 200 * Math.sin(step / 15), 350 + 100 * Math.sin(step / 25));
  report('Between frames while panning', await frames, 'ms');
  await page.close();

  /** By the manager's own clock. */
  async function repairs() {
    const times = [];
    for (let run = 0; run < RUNS; run++) {
      const stream = /** @type {ReadableStream} */ ((await manager.send('events')).body)
        .pipeThrough(new TextDecoderStream())
        .getReader();
      await manager.call('simulate', { command: `pull ${nextCable()}` });
      let [text, found] = ['', /** @type {RegExpMatchArray | null} */ (null)];
      while (!(found = text.match(/"up":false[^]*?"event":"sweep".*?"seconds":([\d.e-]+),/)))
        text += (await stream.read()).value;
      times.push(1000 * Number(found[1]));
      await stream.cancel();
      await sleep(REST_MS);
    }
    return times;
  }
  /** Asks as a page does. Twenty real ones would take the manager's processors for their painting. @param {AbortSignal} closed */
  async function followAsAPage(closed) {
    for (let version = ''; !closed.aborted;)
      version = (await manager.call(`page/changes?after=${version}&wait`)).version;
  }
  /** @type {Record<number, number[]>} */
  const times = { 0: [], [PAGES]: [] };
  // In turns, and each time the same cables from the same fabric.
  for (const count of [0, PAGES, PAGES, 0]) {
    pulls = 0;
    await manager.call('simulate', { command: 'mend' });
    await manager.call('sweep', { audits: false });
    await manager.call('reroute', { wait_seconds: 300 });
    const pages = new AbortController();
    const followers = Array.from({ length: count }, () => followAsAPage(pages.signal));
    // After 15 s of rest, no cable counts as flapping.
    await sleep(16_000);
    times[count].push(...(await repairs()));
    pages.abort();
    await Promise.all(followers);
  }
  for (const [count, figures] of Object.entries(times)) report(`A repair with ${count} pages open`, figures, 'ms');
} finally {
  await browser.close();
  lab.end();
}
