import { stripVTControlCharacters, styleText } from 'node:util';
import type { NodeStatus } from '../workflow/state.js';

type Style = Parameters<typeof styleText>[0];

/** Control characters, and the marks that break a line or reverse the text after them. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

const STATUS_STYLES: Record<NodeStatus, Style> = {
  pending: 'dim',
  running: 'cyan',
  completed: 'green',
  failed: 'red',
  cancelled: 'yellow',
  skipped: 'dim',
};

/** Users' text as one line that a terminal can only show. It is escaped as in JSON, so JSON stays valid. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (mark) =>
    mark === '\n' ? '\\n' : `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function printableLines(text: string): string[] {
  return text.split(/\r?\n/).map((line) => printable(line.replaceAll('\t', '  ')));
}

/** Plain unless the output is a terminal that wants colour. */
export function styled(style: Style, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

export function styledStatus(status: NodeStatus): string {
  return styled(STATUS_STYLES[status], status);
}

export function print(lines: string[]): void {
  console.log(lines.join('\n'));
}

export function printJson(value: unknown, indent = 2): void {
  print(JSON.stringify(value, undefined, indent).split('\n').map(printable));
}

/** Lines whose cells line up. A column that is empty throughout takes no room. */
export function columns(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, widthOf(cell))));
  const pad = (cell: string, at: number) => (widths[at] ? cell + ' '.repeat(widths[at] - widthOf(cell) + 2) : '');
  return rows.map((row) => row.map(pad).join('').trimEnd());
}

export function table(headings: string[], rows: string[][]): string[] {
  const [heading, ...lines] = columns([headings, ...rows]);
  return [styled('dim', heading!), ...lines];
}

export function indented(lines: string[], depth = 2): string[] {
  return lines.map((line) => line && ' '.repeat(depth) + line);
}

export function section(title: string, lines: string[]): string[] {
  return ['', styled('bold', title), ...indented(lines)];
}

function widthOf(text: string): number {
  return stripVTControlCharacters(text).length;
}
