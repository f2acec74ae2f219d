import { defineConfig } from 'vitest/config';

// Timeouts only bound a hang. No test measures time.
const bounds = { testTimeout: 120_000, hookTimeout: 180_000 };
const withTemporal = { ...bounds, globalSetup: 'test/support/temporal.ts' };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { ...bounds, name: 'unit', include: ['test/unit/**/*.test.ts'] } },
      { test: { ...withTemporal, name: 'stack', include: ['test/stack/**/*.test.ts'] } },
      { test: { ...withTemporal, name: 'corpus', include: ['test/corpus/**/*.test.ts'] } },
      { test: { ...bounds, name: 'package', include: ['test/package/**/*.test.ts'], testTimeout: 1_800_000 } },
    ],
  },
});
