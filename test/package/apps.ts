/** Apps laid out as `nest new` does, each with the Jest set-up that goes with its module format. */
const jest = {
  moduleFileExtensions: ['js', 'json', 'ts'],
  rootDir: 'src',
  testRegex: '.*\\.spec\\.ts$',
  transform: { '^.+\\.(t|j)s$': 'ts-jest' },
  testEnvironment: 'node',
};

const shared = ['reflect-metadata@0.2', 'rxjs@7', '@types/node@20'];
const nest = (major, names = ['common', 'core', 'typeorm']) => names.map((name) => `@nestjs/${name}@${major}`);
const testTools = (major) => [
  ...nest(major, ['testing', 'microservices', 'platform-express']),
  'jest@30',
  'ts-jest@29',
  '@types/jest@30',
];

export const APPS = [
  {
    name: 'a Nest 12 ESM app, from a tarball',
    source: 'tarball',
    manifest: {
      type: 'module',
      scripts: { test: 'node --experimental-vm-modules node_modules/jest/bin/jest.js' },
      jest: { ...jest, extensionsToTreatAsEsm: ['.ts'], transform: { '\\.ts$': ['ts-jest', { useESM: true }] } },
    },
    dependencies: [...nest(12), 'typeorm@1', 'typescript@6.0', ...shared],
    testTools: testTools(12),
    resolution: ['--module', 'nodenext', '--moduleResolution', 'nodenext'],
  },
  {
    name: 'a Nest 11 CommonJS app with TypeORM 0.3, from a git URL',
    source: 'gitUrl',
    manifest: { scripts: { test: 'jest' }, jest },
    dependencies: [...nest(11), 'typeorm@0.3', 'typescript@5', ...shared],
    testTools: testTools(11),
    // Apps that began before Nest 11 still resolve this way, which ignores `exports`.
    resolution: ['--module', 'commonjs', '--moduleResolution', 'node10'],
  },
];

export const TSCONFIG = {
  compilerOptions: {
    module: 'nodenext',
    moduleResolution: 'nodenext',
    target: 'ES2023',
    isolatedModules: true,
    declaration: true,
    emitDecoratorMetadata: true,
    experimentalDecorators: true,
    skipLibCheck: true,
    strict: true,
    types: ['node'],
    rootDir: 'src',
    outDir: 'dist',
  },
};
