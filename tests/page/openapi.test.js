// Holds the server to its OpenAPI document, with an outside validator for each.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { Lab } from './harness.js';

/** Calls that succeed, in this order. One whose fields all have defaults needs no entry. @type {[string, object][]} */
const CALLS = [
  ['simulate', { command: 'pull leaf3:3' }],
  ['sweep', {}],
  ['add_job', { name: 'train', traffic: { hosts: { hostlist: 'h[0-3]', pattern: 'ring' } } }],
  ['drain', { name: 'leaf1:3' }],
  ['add_partition', { partition: 'blue', hosts: ['h[0-3]'] }],
  ['partitions', {}],
  ['partition', { name: 'blue' }],
  ['reach', { from: 'h0', to: 'h7' }],
  ['remove_partition', { partition: 'blue' }],
  ['status', {}],
  ['doctor', {}],
  ['jobs', {}],
  ['show', { name: 'leaf3' }],
  ['show', { name: 'h[0-7]' }],
  ['trace', { from: 'h0', to: 'h7' }],
  ['undrain', { name: 'leaf1:3' }],
  ['remove_job', { name: 'train' }],
  ['service', { name: 'history', words: ['list'] }],
  ['log_level', { level: 'info' }],
];

test('every call answers as the document says', async (context) => {
  const lab = new Lab();
  context.after(() => lab.end());
  const manager = await lab.manager(['--sim', 'ft2:4']);
  await manager.swept();
  const document = await manager.call('openapi.json');
  assert.deepEqual(await new Validator().validate(structuredClone(document)), { valid: true });

  // A field that the document does not list is a fault too. An event has a sweep's fields and more.
  const closed = structuredClone(document.components);
  for (const [name, schema] of Object.entries(closed.schemas)) {
    if (schema.type === 'object' && name !== 'Sweep') schema.unevaluatedProperties = false;
  }
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  /** @param {object} schema @param {unknown} value @param {string} what */
  const check = (schema, value, what) =>
    assert.ok(
      ajv.validate({ ...schema, components: closed }, value),
      `${what}: ${ajv.errorsText()}\n${JSON.stringify(value)}`,
    );
  const refusal = document.components.responses.Refusal.content['application/json'].schema;
  assert.throws(() => check({ $ref: '#/components/schemas/Done' }, { text: '', more: 1 }, 'a stray field'));

  /** @param {string} name @param {object} fields */
  async function call(name, fields) {
    const { get, post } = document.paths[`/api/v1/${name}`];
    const response = await (get
      ? manager.send(`${name}?${new URLSearchParams({ ...fields })}`)
      : manager.send(name, fields));
    const answer = await response.json();
    check(response.ok ? (get ?? post).responses[200].content['application/json'].schema : refusal, answer, name);
    if (post && response.ok) check(post.requestBody.content['application/json'].schema, fields, `the request ${name}`);
    return response.status;
  }
  for (const [name, fields] of CALLS) assert.equal(await call(name, fields), 200, name);
  for (const [path, { get, post }] of Object.entries(document.paths)) {
    assert.equal((await fetch(manager.origin + path, { method: get ? 'GET' : 'POST' })).status, 401, path);
    if (path.endsWith('/events')) continue;
    const needsFields = get
      ? get.parameters.some((/** @type {{required: boolean}} */ it) => it.required)
      : post.requestBody.required;
    assert.equal((await call((get ?? post).operationId, {})) === 400, needsFields, path);
  }

  await manager.call('simulate', { command: 'pull h7' });
  const { schema } = document.paths['/api/v1/events'].get.responses[200].content['text/event-stream'];
  const stream = /** @type {ReadableStream} */ ((await manager.send('events?after=0')).body)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  let text = '';
  while (!/"event":"port","up":false.*\n\n/.test(text)) text += (await stream.read()).value;
  await stream.cancel();
  const events = [...text.matchAll(/^id: (\d+)\ndata: (.*)\n\n/gm)].map(([, id, data]) => ({
    id: Number(id),
    event: JSON.parse(data),
  }));
  assert.ok(new Set(events.map(({ event }) => event.event)).size >= 6);
  for (const { id, event } of events) {
    check(schema, event, 'an event');
    assert.equal(id, event.sequence);
  }
});
