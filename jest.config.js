/** @type {import('jest').Config} */
export default {
  testMatch: ['<rootDir>/test/**/*.spec.ts'],
  roots: ['<rootDir>/src', '<rootDir>/test'],
  extensionsToTreatAsEsm: ['.ts'],
  // `isolatedModules` makes ts-jest transpile only; `npm run typecheck` checks the types.
  transform: { '\\.ts$': ['ts-jest', { useESM: true, tsconfig: '<rootDir>/test/tsconfig.json' }] },
  moduleNameMapper: {
    '^nestjs-flexiq$': '<rootDir>/src/index.ts',
    '^nestjs-flexiq/(testing|health|dashboard)$': '<rootDir>/src/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': ['$1.js', '$1.ts'],
  },
  globalSetup: '<rootDir>/test/support/jest/setup.js',
  globalTeardown: '<rootDir>/test/support/jest/teardown.js',
  reporters: ['default', '<rootDir>/test/support/jest/skip-reporter.js'],
  // Most tests spend their time waiting for servers and leases, so even two cores have room for this many.
  maxWorkers: 3,
  // A worker of a gigabyte can take longer than the default half second just to exit.
  workerGracefulExitTimeout: 5_000,
  // Only a hang should reach this, even on a loaded machine.
  testTimeout: 60_000,
};
