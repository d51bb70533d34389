// This file runs only from source, as in the tests. The build calls it once and ships the result in its place, so the
// package needs no bundler and no path to find its assets, and survives being bundled itself.
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export interface Assets {
  script: string;
  styles: string;
  icon: string;
}

const BUNDLED = ['preact', '@dagrejs/dagre'];

export async function loadAssets(source = new URL('./', import.meta.url)): Promise<Assets> {
  const read = (path: string) => readFile(new URL(path, source), 'utf8');
  const bundle = async (entry: string) => {
    const { outputFiles } = await build({
      entryPoints: [fileURLToPath(new URL(entry, source))],
      tsconfigRaw: { compilerOptions: { jsx: 'react-jsx', jsxImportSource: 'preact' } },
      bundle: true,
      minify: true,
      legalComments: 'none',
      target: ['chrome123', 'firefox120', 'safari17.5'],
      write: false,
    });
    return outputFiles[0]!.text;
  };
  const licences = BUNDLED.map(async (name) => `/*! ${name}\n${await read(`../../node_modules/${name}/LICENSE`)}*/\n`);
  return {
    script: (await Promise.all([...licences, bundle('web/main.tsx')])).join(''),
    styles: await bundle('web/styles/main.css'),
    icon: await read('web/icon.svg'),
  };
}
