// Managers and a browser, for the tests and the benchmark. RSM names the binary.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve as resolvePath } from 'node:path';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';

const RSM = resolvePath(process.env.RSM ?? fileURLToPath(new URL('../../target/debug/rsm', import.meta.url)));
/** How long anything may take, on however loaded a machine. */
export const PATIENCE_MS = 90_000;

export function launchBrowser() {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const executablePath = process.env.CHROMIUM ?? folders.map((folder) => join(folder, 'chromium')).find(existsSync);
  if (!executablePath) throw new Error('chromium is not on the PATH; install it, or name it in CHROMIUM');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** Processes and their files, which end together. */
export class Lab {
  folder = mkdtempSync(join(tmpdir(), 'rsm-page-'));
  /** @type {import('node:child_process').ChildProcess[]} */ #children = [];

  /**
   * Starts rsm, and waits until it prints what `ready` matches.
   * @param {string[]} words @param {RegExp} ready
   * @returns {Promise<{child: import('node:child_process').ChildProcess, said: string}>}
   */
  #start(words, ready) {
    const env = { PATH: process.env.PATH, RSM_RUNTIME_DIR: this.folder };
    const child = spawn(RSM, words, { cwd: this.folder, env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.#children.push(child);
    let output = '';
    return new Promise((resolve, reject) => {
      const hear = (/** @type {Buffer} */ piece) => {
        output = (output + piece).slice(-10_000);
        const [said] = output.match(ready) ?? [];
        if (said) resolve({ child, said });
      };
      child.stdout.on('data', hear);
      child.stderr.on('data', hear);
      child.on('error', reject);
      child.on('close', () => reject(new Error(`rsm ${words.join(' ')} has ended:\n${output}`)));
    });
  }

  /** Serves a fabric that outlives its managers, who reach it with `--socket sim`. @param {string} fabric */
  serve(fabric) {
    return this.#start(['sim', fabric, '--socket', 'sim'], /Serving/);
  }

  /** @param {string[]} flags @param {string} [port] */
  async manager(flags, port = '0') {
    const { child, said: link } = await this.#start([...flags, '--http', port], /http:\S+token=\S+(?=\n)/);
    const url = new URL(link);
    const headers = { authorization: `Bearer ${url.searchParams.get('token')}` };
    /** @param {string} path @param {object} [body] With one it is a POST. */
    const send = (path, body) =>
      fetch(`${url.origin}/api/v1/${path}`, { headers, method: body ? 'POST' : 'GET', body: JSON.stringify(body) });
    /** @param {string} path @param {object} [body] */
    const call = async (path, body) => {
      const response = await send(path, body);
      if (!response.ok) throw new Error(await response.text());
      return response.json();
    };
    const swept = () => until(async () => (await send('doctor')).ok);
    const stop = () => Promise.all([once(child, 'exit'), child.kill('SIGKILL')]);
    return { link, origin: url.origin, port: url.port, send, call, swept, stop };
  }

  /** Runs a command of rsm to its end. @param {string[]} words */
  run(...words) {
    return execFileSync(RSM, words, { cwd: this.folder, encoding: 'utf8' });
  }

  end() {
    this.#children.forEach((child) => child.kill('SIGKILL'));
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** @param {() => unknown} holds */
export async function until(holds) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds());) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${holds}`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}
