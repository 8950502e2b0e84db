import express from 'express';
import request from 'supertest';
import { expect, test } from 'vitest';
import { webPage } from '../../src/registry/web/page.js';

const app = express().use(webPage({ gateway: true, anonymous: false }));

test('the page names only its own files, by relative addresses, and the build has made them', async () => {
  const page = await request(app).get('/').expect(200).expect('content-type', /html/);
  expect(page.headers['content-security-policy']).toMatch(/^default-src 'none'/);
  expect(page.headers['content-security-policy']).not.toMatch(/unsafe|\*|data:|https?:/);
  const files = [...page.text.matchAll(/<(?:link|script) .*(?:href|src)="(.*?)"/g)].map(([, file]) => file);
  expect(files).toEqual(['web/icon.svg', 'web/main.css', 'web/main.js']);
  for (const file of files) {
    // After an upgrade, a browser must not go on with the old code.
    const { headers } = await request(app).get(`/${file}`).expect(200).expect('cache-control', 'no-cache');
    await request(app).get(`/${file}`).set('if-none-match', headers.etag).expect(304);
  }
  await request(app)
    .get('/web/licenses.txt')
    .expect(/^preact$/m);
});

test.each(['/web', '/web/', '/web/..%2fcli/main.js', '/web/%zz', '/web/%00'])('%s is not found', (path) =>
  request(app).get(path).expect(404),
);
