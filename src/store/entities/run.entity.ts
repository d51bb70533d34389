import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import type { JobOptions, Plan } from '../../workflow/plan.js';
import type { Origin, RunState, StepState } from '../../workflow/state.js';

/** A run, with its plan and the state of each step: one row to lock, read and write for any event. */
@Entity('runs')
@Index('runs_by_key', ['keyHash', 'name'], { unique: true, where: 'key_hash IS NOT NULL' })
@Index('runs_by_parent', ['parentId', 'state', 'id'], { where: 'parent_id IS NOT NULL' })
@Index('runs_by_state', ['state', 'id'], { where: 'parent_id IS NULL' })
@Index('runs_by_name', ['name', 'state', 'id'], { where: 'parent_id IS NULL' })
@Index('runs_by_end', ['state', 'completedAt'], { where: 'parent_id IS NULL AND completed_at IS NOT NULL' })
export class RunEntity {
  @PrimaryColumn('uuid') id!: string;
  @Column('uuid', { name: 'root_id' }) rootId!: string;
  @Column('uuid', { name: 'parent_id', nullable: true }) parentId!: string | null;
  @Column('json', { nullable: true }) origin!: Origin | null;
  @Column('text') name!: string;
  @Column('text') state!: RunState;
  @Column('json') plan!: Plan;
  @Column('json') defaults!: JobOptions;
  @Column('json') steps!: StepState[];
  @Column('int') epoch!: number;
  @Column('int') cancels!: number;
  /** A digest of the idempotency key, so that a key of any length and content fits the index. */
  @Column('text', { name: 'key_hash', nullable: true }) keyHash!: string | null;
  /** Encoded, or a reference to a payload. */
  @Column('text', { nullable: true, select: false }) input!: string | null;
  @Column('int', { name: 'input_bytes', nullable: true }) inputBytes!: number | null;
  @Column('json', { nullable: true }) trace!: Record<string, string> | null;
  @Column('timestamptz', { name: 'created_at' }) createdAt!: Date;
  @Column('timestamptz', { name: 'completed_at', nullable: true }) completedAt!: Date | null;
}

/** A run that retention has deleted, and whose nodes, payloads and child runs have yet to follow. */
@Entity('tombstones')
export class TombstoneEntity {
  @PrimaryColumn('uuid', { name: 'run_id' }) runId!: string;
}

/** What one transaction has to announce. It is deleted once the broker has confirmed it. */
@Entity('outbox')
export class OutboxEntity {
  @PrimaryColumn('uuid') id!: string;
  /** When any tracker may take it that the writer died before publishing. */
  @Column('timestamptz', { name: 'due_at' }) dueAt!: Date;
  @Column('json') notices!: object;
}
