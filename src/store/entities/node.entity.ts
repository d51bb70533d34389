import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/**
 * One job of a step: a child of a fan-out, or the only job of any other step. The row is written when there is first
 * something to say, which for most jobs is once, with the result. Until then the job is only an index in a range.
 */
@Entity('nodes')
@Index('nodes_retryable', ['runId', 'step', 'generation', 'index'], { where: 'retryable' })
export class NodeEntity {
  @PrimaryColumn('uuid', { name: 'run_id' }) runId!: string;
  /** The step's position in the plan. */
  @PrimaryColumn('int') step!: number;
  @PrimaryColumn('int') generation!: number;
  @PrimaryColumn('int') index!: number;
  /** `pending` until it settles, whether it waits, runs, or belongs to a step that was stopped. */
  @Column('text') status!: 'pending' | 'completed' | 'failed';
  @Column('int') attempts!: number;
  /** Encoded, or a reference to a payload. */
  @Column('text', { nullable: true }) result!: string | null;
  /** JSON, kept as text because `jsonb` refuses some characters that a message can hold. */
  @Column('text', { nullable: true }) error!: string | null;
  /** The size of the result or the error. */
  @Column('int') bytes!: number;
  /** Failed, or stands for a child run that completed with tolerated failures. */
  @Column('boolean') retryable!: boolean;
  @Column('uuid', { name: 'child_run_id', nullable: true }) childRunId!: string | null;
  @Column('timestamptz', { name: 'started_at', nullable: true }) startedAt!: Date | null;
  @Column('timestamptz', { name: 'completed_at', nullable: true }) completedAt!: Date | null;
}

/** A chunk of a list, or the whole of another value that is too large for a message. */
@Entity('payloads')
export class PayloadEntity {
  @PrimaryColumn('uuid', { name: 'root_id' }) rootId!: string;
  @PrimaryColumn('uuid') id!: string;
  /** The index of the chunk's first item. */
  @PrimaryColumn('int') first!: number;
  /** Encoded items with tabs between them. */
  @Column('text') body!: string;
}
