import { Check, Column, Entity, PrimaryColumn } from 'typeorm';
import type { WorkerProfile } from '../../workflow/profile.js';

/** A worker, as of its latest heartbeat: see `Presence`. */
@Entity('workers')
export class WorkerEntity {
  @PrimaryColumn('uuid') id!: string;
  /** The heartbeat's number, so that a late one cannot undo a newer one. */
  @Column('bigint') sequence!: string;
  @Column('bigint') revision!: string;
  /** On the lease clock. */
  @Column('bigint') heard!: string;
  /** On the wall clock, for readers that must be right while no tracker runs. */
  @Column('timestamptz', { name: 'seen_at' }) seenAt!: Date;
  @Column('int', { name: 'lease_ms' }) leaseMs!: number;
  @Column('json') profile!: WorkerProfile;
  @Column('json') held!: number[];
  @Column('json') reached!: [queue: string, sentAt: number][];
}

/** The queue that a task last named, which must be known even when every worker has been scaled away. */
@Entity('tasks')
export class TaskEntity {
  @PrimaryColumn('text') name!: string;
  @Column('text', { nullable: true }) queue!: string | null;
}

/** The lease clock. It moves only while ticks get through the reports queue, so an outage expires nothing. */
@Entity('clock')
@Check('clock_id_check', 'id')
export class ClockEntity {
  @PrimaryColumn('boolean') id!: boolean;
  @Column('bigint') now!: string;
  /** When the latest tick that moved it was sent. */
  @Column('timestamptz', { name: 'ticked_at' }) tickedAt!: Date;
}
