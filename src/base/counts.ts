// The dashboard's browser code loads this too, so it imports nothing.

export function formatCount(count: number): string {
  return count.toLocaleString('en');
}

export function pluralize(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}
