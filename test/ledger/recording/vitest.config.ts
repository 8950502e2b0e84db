import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['test/ledger/recording/record-canton.ts'], testTimeout: 600_000 } });
