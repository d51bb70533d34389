import { quote, suggest } from '../base/check.js';
import { FlexiqError } from '../base/errors.js';
import type { Draft, DraftStep } from './draft.js';

/** The steps of one draft, with names resolved to positions. It cannot be built from a wrong graph. */
export class Graph {
  /** The predecessors of each step. */
  readonly after: number[][];
  private readonly steps: DraftStep[];
  private readonly positions = new Map<string, number>();
  /** The ancestors of each step, a bit for each position, so that no step walks the graph again. */
  private readonly ancestors: bigint[];

  constructor(private readonly draft: Draft) {
    this.steps = draft.steps;
    if (this.steps.length === 0) throw this.refuse('it has no steps. Add one with step() or fanOut().');
    for (const [position, { name }] of this.steps.entries()) {
      if (this.positions.has(name)) throw this.refuse(`two steps are named ${quote(name)}. Rename one.`);
      this.positions.set(name, position);
    }
    this.after = this.steps.map((step) => step.after.map((name) => this.find(name, step, 'after')));
    this.ancestors = this.traceAncestors();
    for (const [position, step] of this.steps.entries()) if (step.kind === 'fanIn') this.checkFanIn(position);
  }

  /** The step whose result holds a fan-out's items; none when they are the run's input. */
  sourceOf(fanOut: number): number | undefined {
    const step = this.steps[fanOut] as Extract<DraftStep, { kind: 'fanOut' }>;
    if (step.itemsFrom === undefined) {
      if (step.after.length <= 1) return this.after[fanOut]![0];
      throw this.refuse(
        `fan-out ${quote(step.name)} comes after ${list(step.after)}. Set "itemsFrom" to the one that gives the items.`,
      );
    }
    const source = this.find(step.itemsFrom, step, 'itemsFrom');
    if (this.ancestors[fanOut]! & bit(source)) return source;
    throw this.refuse(
      `"itemsFrom" of fan-out ${quote(step.name)} is ${quote(step.itemsFrom)}, which is not an ancestor of it. ` +
        'Name a step that runs before it, or add that step to "after".',
    );
  }

  private find(name: string, user: DraftStep, option: string): number {
    const position = this.positions.get(name);
    if (position !== undefined) return position;
    const names = [...this.positions.keys()];
    const fix = suggest(name, names) ?? `The steps are ${list(names)}.`;
    throw this.refuse(`"${option}" of step ${quote(user.name)} names the unknown step ${quote(name)}. ${fix}`);
  }

  private checkFanIn(position: number): void {
    const { name, after } = this.steps[position]!;
    if (after.length === 1 && this.steps[this.after[position]![0]!]!.kind === 'fanOut') return;
    throw this.refuse(
      `fan-in ${quote(name)} comes after ${list(after) || 'nothing'}, but must come after exactly one fan-out. ` +
        'Set "after" to a fan-out, or use step(), which can follow any steps.',
    );
  }

  /** Takes each step once its predecessors are taken. Those that never are lie on a cycle, or behind one. */
  private traceAncestors(): bigint[] {
    const ancestors = this.steps.map(() => 0n);
    const waiting = this.after.map((predecessors) => predecessors.length);
    const successors = this.steps.map((): number[] => []);
    for (const [step, predecessors] of this.after.entries())
      for (const one of predecessors) successors[one]!.push(step);

    const taken = [...waiting.keys()].filter((step) => waiting[step] === 0);
    for (const step of taken) {
      const lineage = ancestors[step]! | bit(step);
      for (const next of successors[step]!) {
        ancestors[next]! |= lineage;
        if (--waiting[next]! === 0) taken.push(next);
      }
    }
    if (taken.length < this.steps.length) throw this.refuseCycle((step) => waiting[step]! > 0);
    return ancestors;
  }

  private refuseCycle(isStuck: (step: number) => boolean): FlexiqError {
    const trail = new Set<number>();
    let step = [...this.steps.keys()].find(isStuck)!;
    for (; !trail.has(step); step = this.after[step]!.find(isStuck)!) trail.add(step);
    const cycle = [...trail, step].slice([...trail].indexOf(step)).map((position) => this.steps[position]!.name);
    return this.refuse(`its steps form a cycle: ${list(cycle, ' after ')}. Remove one of these from "after".`);
  }

  private refuse(reason: string): FlexiqError {
    return new FlexiqError('INVALID_WORKFLOW', `Workflow ${quote(this.draft.name)} cannot run: ${reason}`);
  }
}

const MAX_LISTED = 10;

function list(names: string[], separator = ', '): string {
  return [...names.slice(0, MAX_LISTED).map(quote), ...(names.length > MAX_LISTED ? ['...'] : [])].join(separator);
}

function bit(position: number): bigint {
  return 1n << BigInt(position);
}
