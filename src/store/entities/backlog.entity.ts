import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/** A running step that has jobs waiting: its place in the line of its queue. */
@Entity('lanes')
@Index('lanes_in_turn', ['queue', 'line', 'priority', 'readyAt'])
@Index('lanes_by_task', ['queue', 'task', 'readyAt'])
export class LaneEntity {
  @PrimaryColumn('uuid', { name: 'run_id' }) runId!: string;
  @PrimaryColumn('int') step!: number;
  @Column('text') queue!: string;
  @Column('text') task!: string;
  /** Where it goes if its task names no queue; null when the step names one itself. */
  @Column('text', { name: 'fallback_queue', nullable: true }) fallbackQueue!: string | null;
  @Column('int') priority!: number;
  @Column('int', { nullable: true }) cap!: number | null;
  /** 0, unless it belongs to one of many child runs. Each other line takes its turns as one lane of line 0 does. */
  @Column('int') line!: number;
  /** When it was last served, or when its next job is due if that is later. Serving in this order is fair. */
  @Column('timestamptz', { name: 'ready_at' }) readyAt!: Date;
}

/** Consecutive jobs of a step that wait. A stopped step loses its lane and keeps its ranges, for `retry()`. */
@Entity('ranges')
export class RangeEntity {
  @PrimaryColumn('uuid', { name: 'run_id' }) runId!: string;
  @PrimaryColumn('int') step!: number;
  /** Its place among the step's ranges, which moves to the back as it is served. It is not served before then. */
  @PrimaryColumn('timestamptz', { name: 'ready_at' }) readyAt!: Date;
  @PrimaryColumn('int') first!: number;
  @Column('int') count!: number;
  /** When its jobs began to wait, for operators. */
  @Column('timestamptz', { name: 'due_at' }) dueAt!: Date;
  /** Spent so far. */
  @Column('int') attempts!: number;
  /** How many times a worker was lost while it had these jobs. */
  @Column('int') interruptions!: number;
}

/** A pack of jobs that has been sent and not yet reported on. Its id is the token of those attempts. */
@Entity('dispatches')
export class DispatchEntity {
  @PrimaryColumn('bigint') id!: string;
  @Column('uuid', { name: 'root_id' }) rootId!: string;
  @Column('uuid', { name: 'run_id' }) runId!: string;
  @Column('int') step!: number;
  @Column('int') generation!: number;
  @Column('int') epoch!: number;
  @Column('int') first!: number;
  @Column('int') count!: number;
  @Column('int') attempts!: number;
  @Column('int') interruptions!: number;
  @Column('timestamptz', { name: 'sent_at' }) sentAt!: Date;
  @Column('text') queue!: string;
  /** Counts against its step's `concurrency`. */
  @Column('boolean') capped!: boolean;
  /** Counts against its queue's rate limit. */
  @Column('boolean') limited!: boolean;
  /** The worker that it was sent to directly, when only some workers of the queue have the task. */
  @Column('uuid', { nullable: true }) addressee!: string | null;
  @Column('timestamptz', { name: 'started_at', nullable: true }) startedAt!: Date | null;
  @Column('int', { name: 'running_index', nullable: true }) runningIndex!: number | null;
  @Column('float8', { nullable: true }) progress!: number | null;
  /** Its step has been stopped since it was sent. */
  @Column('boolean') withdrawn!: boolean;
  /** The broker took it back from a consumer that vanished. */
  @Column('boolean') redelivered!: boolean;
  /** On the lease clock. */
  @Column('bigint', { name: 'missing_since', nullable: true }) missingSince!: string | null;
}

/** Jobs that have been reported on, as of the last start among them, for as long as a rate limit counts them. */
@Entity('starts')
export class StartEntity {
  @PrimaryColumn('text') queue!: string;
  @PrimaryColumn('timestamptz', { name: 'started_at' }) startedAt!: Date;
  @PrimaryColumn('bigint', { name: 'dispatch_id' }) dispatchId!: string;
  @PrimaryColumn('int') first!: number;
  @Column('int') count!: number;
}
