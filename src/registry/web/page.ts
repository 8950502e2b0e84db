/** Serves the web page. Its code is in web/, and every address in it is relative, so it works under any path. */
import { fileURLToPath } from 'node:url';
import express, { Router } from 'express';

/** What the page cannot learn from the API without a failing request. */
export interface PageSettings {
  /** This server takes tasks. */
  gateway: boolean;
  /** A call with no key acts as some party. */
  anonymous: boolean;
}

const ASSETS = fileURLToPath(new URL('../../../dist/web', import.meta.url));

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const HEADERS = { 'content-security-policy': POLICY, 'referrer-policy': 'no-referrer', 'cache-control': 'no-cache' };

const htmlOf = ({ gateway, anonymous }: PageSettings) => `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Agent registry</title>
<link rel="icon" href="web/icon.svg">
<link rel="stylesheet" href="web/main.css">
<script type="module" src="web/main.js"></script>
</head>
<body data-gateway="${gateway}" data-anonymous="${anonymous}">
<noscript>This page needs JavaScript. The same data is at <a href="v1/agents">v1/agents</a>.</noscript>
</body>
</html>
`;

export function webPage(settings: PageSettings): Router {
  const html = htmlOf(settings);
  const assets = express.static(ASSETS, { redirect: false, setHeaders: (response) => response.set(HEADERS) });
  return Router()
    .get('/', (_request, response) => void response.set(HEADERS).send(html))
    .use('/web', assets);
}
