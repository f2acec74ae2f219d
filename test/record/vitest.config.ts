import { defineConfig } from 'vitest/config';

// Not a project of the main config, so that no run of the tests can overwrite the fixtures.
export default defineConfig({
  test: { include: ['test/record/*.record.ts'], maxWorkers: 1, testTimeout: 180_000, hookTimeout: 180_000 },
});
