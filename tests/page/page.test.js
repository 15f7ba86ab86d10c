// The page in Chromium, used as an operator would use it.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { Lab, PATIENCE_MS, launchBrowser, until } from './harness.js';

/** @typedef {import('playwright-core').Page} Page */

/** @type {import('playwright-core').Browser} */
let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

/**
 * No test may leave an error in the page, break its security policy, or reach another host.
 * @param {string} name
 * @param {(page: Page, lab: Lab) => Promise<void>} act
 * @param {import('playwright-core').BrowserContextOptions} [options]
 */
function scenario(name, act, options) {
  test(name, async () => {
    const [lab, context] = [
      new Lab(),
      await browser.newContext({ viewport: { width: 1366, height: 768 }, ...options }),
    ];
    context.setDefaultTimeout(PATIENCE_MS);
    /** @type {string[]} */
    const faults = [];
    context.on('weberror', (error) => faults.push(String(error.error().stack)));
    context.on('console', (line) => line.text().includes('Content Security Policy') && faults.push(line.text()));
    context.on('request', (request) => new URL(request.url()).hostname === '127.0.0.1' || faults.push(request.url()));
    try {
      await act(await context.newPage(), lab);
    } finally {
      await context.close();
      lab.end();
      assert.deepEqual(faults, []);
    }
  });
}

/** @param {Page} page @param {Lab} lab @param {string} fabric */
async function openSimulated(page, lab, fabric) {
  const manager = await lab.manager(['--sim', fabric]);
  await page.goto(manager.link);
  await sees(page, '#panel', 'No standby');
  return manager;
}

/** @param {Page} page @param {string} where @param {string | RegExp} text */
const sees = (page, where, text) => page.locator(where).filter({ hasText: text }).first().waitFor();

/** @param {Page} page @param {string} name */
const press = (page, name) => page.getByRole('button', { name, exact: true }).click();

/** @param {Page} page @param {string} name */
async function search(page, name) {
  await page
    .getByRole('searchbox')
    .or(page.getByRole('combobox', { name: 'Search' }))
    .fill(name);
  await page.keyboard.press('Enter');
}

/** Whether the map has a pixel of one of the style sheet's colours. @param {Page} page @param {string} variable */
const isPainted = (page, variable) =>
  page.evaluate((name) => {
    const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById('picture'));
    const wanted = parseInt(getComputedStyle(canvas).getPropertyValue(name).slice(1), 16);
    const pixels = new DataView(
      /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d')).getImageData(0, 0, canvas.width, canvas.height)
        .data.buffer,
    );
    for (let at = 0; at < pixels.byteLength; at += 4) if (pixels.getUint32(at) >>> 8 === wanted) return true;
    return false;
  }, variable);

scenario('a host is found, and its address shows the same to another', async (page, lab) => {
  await openSimulated(page, lab, 'ft3:12');
  assert.doesNotMatch(page.url(), /token/);
  await sees(page, '#master', 'Master: h0');
  await sees(page, '#summary', '432 of 432 servers have all their rails up');
  await search(page, 'h7O');
  await sees(page, '#panel', 'h70');
  await search(page, 'H70');
  await sees(page, '#panel table', 'leaf1_5:5');
  await sees(page, '#trail strong', 'Pod 1');

  const other = await page.context().newPage();
  await other.goto(page.url());
  await sees(other, '#panel h2', 'h70');
  await other.getByRole('link', { name: 'Route from here' }).click();
  await other.getByLabel('To', { exact: true }).fill('h400');
  await press(other, 'Draw the route');
  await sees(other, '#panel', /6 cables, 100 Gb\/s.*core/);
  await sees(other, '#trail strong', 'Fabric');
  await until(() => isPainted(other, '--accent'));
});

scenario('a pulled cable appears, at the cost of its own rows, and goes when it is put back', async (page, lab) => {
  const manager = await openSimulated(page, lab, 'ft2:8');
  await until(() => isPainted(page, '--switch'));
  assert.equal(await isPainted(page, '--error'), false);
  const { version } = await manager.call('page/changes');
  await manager.call('simulate', { command: 'pull leaf3:6' });
  await sees(page, '.finding.warning', /Missing.*4 servers: h\[12-15\]/);
  await sees(page, '#summary', '31 of 32 switch cables up');
  await until(() => isPainted(page, '--error'));
  /** @type {{patches: Record<string, object>[]}} */
  const { patches } = await manager.call(`page/changes?after=${version}`);
  assert.equal(patches.flatMap(({ nodes, cables, spots }) => Object.keys({ ...nodes, ...cables, ...spots })).length, 1);

  await page.getByRole('link', { name: 'Timeline' }).click();
  await sees(page, '#panel .events', /link down: .*leaf3:6/);
  await manager.call('simulate', { command: 'pull h5' });
  await sees(page, '#summary', '31 of 32 servers');
  await press(page, 'Mend all');
  await sees(page, '#summary', /32 of 32 servers.*32 of 32 switch cables/);
  await until(async () => !(await isPainted(page, '--error')));
});

scenario('a spine is drained only once its cost is accepted', async (page, lab) => {
  const manager = await openSimulated(page, lab, 'ft2:8');
  const drains = async () => (await manager.call('status')).drains.length;
  await search(page, 'leaf2');
  await press(page, 'What if I remove this?');
  await sees(page, '#panel', /4 hosts would be cut off.*h10/);

  await search(page, 'spine1');
  await sees(page, '#panel h2', 'spine1');
  await press(page, 'Drain…');
  await sees(page, 'dialog', /Drain spine1\?.*would get [\d.]+% of a link/);
  await page.keyboard.press('Enter');
  await page.locator('dialog').waitFor({ state: 'detached' });
  assert.equal(await drains(), 0);
  await press(page, 'Drain…');
  await press(page, 'Drain');
  await sees(page, '#panel', 'safe to unplug');
  assert.equal(await drains(), 1);
  await until(() => isPainted(page, '--drained'));
  await press(page, 'Undrain…');
  await press(page, 'Undrain');
  await sees(page, '#panel', 'no longer drained');
  assert.equal(await drains(), 0);
});

scenario(
  'a list of cables is drained whole, and is safe to unplug only until somebody undrains it',
  async (page, lab) => {
    const manager = await openSimulated(page, lab, 'ft2:8');
    const name = 'leaf3:5,leaf3:6';
    await search(page, name);
    await sees(page, '#panel', '2 cables');
    await press(page, 'Drain…');
    await press(page, 'Drain');
    await sees(page, '#panel', 'safe to unplug');
    await page.getByRole('button', { name: 'Undrain…' }).first().waitFor();
    assert.equal((await manager.call('status')).drains.length, 2);
    await manager.call('undrain', { name });
    await page.getByText('Drained: it is safe to unplug').waitFor({ state: 'detached' });
  },
);

scenario('it tells of a lost manager and of a standby, and recovers from both', async (page, lab) => {
  await lab.serve('ft2:4');
  writeFileSync(join(lab.folder, 'token'), 'the-same-after-a-restart', { mode: 0o600 });
  const flags = ['--socket', 'sim', '--http-token-file', 'token'];
  const first = await lab.manager(flags);
  await page.goto(first.origin);
  await sees(page, '#banner', 'Not signed in');
  await page.goto(first.link);
  await sees(page, '#summary', '8 of 8 switch cables');
  await first.stop();
  await sees(page, '#banner', 'Lost the manager');

  const other = await lab.manager([...flags, '--node', 'h7', '-p', '9']);
  await other.swept();
  await lab.manager(flags, first.port);
  await sees(page, '#banner', /is a standby.*h7/);
  await other.stop();
  await sees(page, '#master', 'Master: h0');
  await sees(page, '#summary', '6 of 6 switches');
  await page.locator('#banner p').waitFor({ state: 'detached' });
  lab.run('sim', '--socket', 'sim', '--do', 'off spine1');
  await sees(page, '#summary', '5 of 6 switches');
});

scenario('the simulator starts jobs and faults, and the manager answers', async (page, lab) => {
  await openSimulated(page, lab, 'ft2:8');
  await press(page, 'Start a job');
  await until(() => isPainted(page, '--heat-3'));
  await press(page, 'Add errors');
  await sees(page, '.finding', /Failing link|Old errors/);
  await page.locator('.finding.warning a, .finding.error a').first().click();
  await sees(page, '#panel', /Counters over the last.*Symbol error/);
  await page.getByRole('link', { name: 'Close' }).click();
  await press(page, 'Fail a switch');
  await sees(page, '#summary', '11 of 12 switches');

  await page.getByRole('link', { name: 'Jobs' }).click();
  await press(page, 'Remove…');
  await press(page, 'Remove');
  await sees(page, '#panel', 'There are no jobs');
  await page.getByLabel('Name').fill('<b>train</b>');
  await page.getByLabel('Servers').fill('h[0-7]');
  await press(page, 'Add the job');
  await press(page, 'Show on the map');
  await sees(page, '#legend', '<b>train</b>');
  await until(() => isPainted(page, '--hue-0'));
});

scenario('a tenant is added, shown on the map, and removed', async (page, lab) => {
  const manager = await openSimulated(page, lab, 'ft2:8');
  await page.getByRole('link', { name: 'Tenants' }).click();
  await page.getByLabel('Name').fill('blue');
  await page.getByLabel('Servers').fill('h[4-9]');
  await press(page, 'Add to the tenant');
  await sees(page, '#panel li', /blue.*6 ports of h\[4-9\]/);
  await press(page, 'Show on the map');
  await sees(page, '#legend', 'blue');
  await until(() => isPainted(page, '--hue-0'));
  await press(page, 'Remove…');
  await sees(page, 'dialog', 'from 6 ports');
  await press(page, 'Remove');
  await sees(page, '#legend', 'There are no tenants');
  assert.equal((await manager.call('partitions')).partitions.length, 1);
});

scenario('the keyboard opens a pod, a switch and a cable', async (page, lab) => {
  await openSimulated(page, lab, 'ft3:12');
  await sees(page, '#trail', 'open it');
  /** @param {string[]} keys */
  const type = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.locator('#map').focus();
  await type('ArrowRight', 'ArrowRight');
  await sees(page, '#tip', 'Pod 1');
  await type('Enter');
  await sees(page, '#trail strong', 'Pod 1');
  await type('ArrowDown', 'ArrowDown', 'Enter');
  await sees(page, '#panel h2', 'spine1_');
  await type('Enter');
  await sees(page, '#trail strong', 'spine1_');
  await type('ArrowDown', 'Enter');
  await sees(page, '#panel .facts', 'Cable');
  await type('Escape');
  await sees(page, '#trail strong', 'Pod 1');
  await type('/', 'h', '9', 'Enter');
  await sees(page, '#panel h2', 'h9');
});

scenario(
  'on a dark phone, hostile names stay text and the findings need no scrolling',
  async (page, lab) => {
    const name = '<img src=x onerror=alert(1)>';
    const net = `Switch 4 "s" # "${name}"\n[1] "a"[1]\n[2] "b"[1]\n\nHca 1 "a" # "</p>${name}"\n[1] "s"[1]\n\nHca 1 "b"\n[1] "s"[2]\n`;
    writeFileSync(join(lab.folder, 'hostile.net'), net);
    await openSimulated(page, lab, 'hostile.net');
    await sees(page, '#master', `</p>${name}`);
    assert.ok(((await page.locator('.finding').first().boundingBox())?.y ?? Infinity) < 400);
    await search(page, 'b');
    await page.getByRole('link', { name }).first().click();
    await sees(page, '#panel h2', name);
    const looks = await page.evaluate(() => [
      document.images.length,
      document.documentElement.scrollWidth,
      getComputedStyle(document.body).colorScheme,
    ]);
    assert.deepEqual(looks, [1, 390, 'dark']);
  },
  { viewport: { width: 390, height: 750 }, colorScheme: 'dark', hasTouch: true },
);
