// An ordinary MCP server, which knows nothing of Canton or A2A. Usage: node server.mjs [PORT]
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { z } from 'zod';

const reply = (data) => ({ structuredContent: data, content: [{ type: 'text', text: JSON.stringify(data) }] });

function checkIban({ iban }) {
  const compact = iban.replaceAll(' ', '').toUpperCase();
  const digits = [...compact.slice(4), ...compact.slice(0, 4)].map((sign) => Number.parseInt(sign, 36)).join('');
  return reply({ iban: compact, valid: /^[A-Z]{2}\d\d[A-Z\d]{11,30}$/.test(compact) && BigInt(digits) % 97n === 1n });
}

function splitAmount({ amount, parts }) {
  const [cents, count] = [BigInt(amount.replace('.', '')), BigInt(parts)];
  const instalments = Array.from({ length: parts }, (_, index) => {
    const share = cents / count + (index < cents % count ? 1n : 0n);
    return `${share / 100n}.${String(share % 100n).padStart(2, '0')}`;
  });
  return reply({ instalments });
}

function createServer() {
  const server = new McpServer(
    { name: 'Treasury tools', version: '1.0.0' },
    { instructions: 'Helps to prepare payments.' },
  );
  server.registerTool(
    'check_iban',
    { description: "Checks an IBAN's check digits.", inputSchema: { iban: z.string().max(64) } },
    checkIban,
  );
  server.registerTool(
    'split_amount',
    {
      description: 'Splits an amount such as "100.00" into instalments that add up to it exactly.',
      inputSchema: { amount: z.string().regex(/^\d{1,28}\.\d\d$/), parts: z.int().min(1).max(360) },
    },
    splitAmount,
  );
  return server;
}

const app = createMcpExpressApp();
app.post('/mcp', async (request, response) => {
  const server = createServer();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  response.on('close', () => server.close());
  await server.connect(transport);
  await transport.handleRequest(request, response, request.body);
});

const listener = app.listen(Number(process.argv[2] ?? 9100), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`http://127.0.0.1:${listener.address().port}/mcp`);
});
