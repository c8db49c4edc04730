import { defineConfig } from 'vitest/config';

// Every test then runs in UTC like a worker, and toMatchObject compares Temporal values.
export default defineConfig({ test: { setupFiles: ['tsudf/testing'] } });
