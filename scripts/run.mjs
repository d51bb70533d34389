// Runs a TypeScript file against the package's source, with no build: node scripts/run.mjs FILE [ARGUMENT...]
import { pathToFileURL } from 'node:url';
import { compiledPath } from '../test/support/fork.js';

const [file] = process.argv.splice(2, 1);
await import(pathToFileURL(compiledPath(file)).href);
