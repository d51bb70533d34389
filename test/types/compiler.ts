import { mkdirSync, mkdtempSync, copyFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Compiles an app's code against the package's declarations, laid out and resolved as they are once installed. */
export class AppCompiler {
  private readonly directory = mkdtempSync(join(tmpdir(), 'flexiq-types-'));

  constructor() {
    copyFileSync(join(ROOT, 'package.json'), join(this.directory, 'package.json'));
    symlinkSync(join(ROOT, 'node_modules'), join(this.directory, 'node_modules'));
    const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), (path) => ts.sys.readFile(path));
    const { options } = ts.parseJsonConfigFileContent(config, ts.sys, ROOT);
    const library = ts.createProgram([join(ROOT, 'src/index.ts')], {
      ...options,
      emitDeclarationOnly: true,
      noCheck: true,
    });
    library.emit(undefined, (path, text) => {
      const name = path.slice(options.outDir!.length);
      for (const format of ['esm', 'cjs']) this.write(join('dist', format, name), text);
    });
    this.write('dist/cjs/package.json', '{ "type": "commonjs" }');
  }

  /** Gives the errors of each source, by file name. They are one program, so an augmentation holds for all. */
  compile(sources: Record<string, string>): Record<string, string[]> {
    const paths = Object.entries(sources).map(([name, text]) => this.write(name, text));
    const program = ts.createProgram(paths, {
      module: ts.ModuleKind.NodeNext,
      target: ts.ScriptTarget.ES2023,
      strict: true,
      skipLibCheck: true,
      noEmit: true,
    });
    const errorsOf = (name: string) => {
      const file = program.getSourceFile(join(this.directory, name));
      const diagnostics = [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
      return diagnostics.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'));
    };
    return Object.fromEntries(Object.keys(sources).map((name) => [name, errorsOf(name)]));
  }

  remove(): void {
    rmSync(this.directory, { recursive: true });
  }

  private write(name: string, text: string): string {
    const path = join(this.directory, name);
    mkdirSync(join(path, '..'), { recursive: true });
    writeFileSync(path, text);
    return path;
  }
}
