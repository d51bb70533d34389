import {
  ACCEPTED_WHEN_DECLARED,
  ACCEPTED_WHEN_UNDECLARED,
  DECLARATIONS,
  PRELUDE,
  REFUSED_WHEN_DECLARED,
} from './cases.js';
import { AppCompiler } from './compiler.js';

const FORMATS = ['mts', 'cts'];

function filesOf(cases: Record<string, string | string[]>): Record<string, string> {
  const files = Object.entries(cases).flatMap(([name, source]) =>
    FORMATS.map((format) => [`${name}.${format}`, PRELUDE + [source].flat()[0]]),
  );
  return Object.fromEntries(files);
}

let compiler: AppCompiler;
beforeAll(() => void (compiler = new AppCompiler()));
afterAll(() => compiler.remove());

describe('an app that declares its tasks', () => {
  let errors;
  beforeAll(() => {
    errors = compiler.compile({
      ...filesOf({ ...ACCEPTED_WHEN_DECLARED, ...REFUSED_WHEN_DECLARED }),
      ...Object.fromEntries(FORMATS.map((format) => [`tasks.${format}`, DECLARATIONS])),
    });
  });

  describe.each(FORMATS)('in .%s files', (format) => {
    it.each(['tasks', ...Object.keys(ACCEPTED_WHEN_DECLARED)])('compiles %s', (name) => {
      expect(errors[`${name}.${format}`]).toEqual([]);
    });

    it.each(Object.entries(REFUSED_WHEN_DECLARED))('is told of %s', (name, [, wording]) => {
      expect(errors[`${name}.${format}`]).toEqual([expect.stringContaining(wording!)]);
    });
  });
});

describe('an app that declares none', () => {
  let errors;
  beforeAll(() => void (errors = compiler.compile(filesOf(ACCEPTED_WHEN_UNDECLARED))));

  it.each(Object.keys(filesOf(ACCEPTED_WHEN_UNDECLARED)))('compiles %s', (file) => {
    expect(errors[file]).toEqual([]);
  });
});
