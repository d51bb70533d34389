import { DispatchEntity, LaneEntity, RangeEntity, StartEntity } from './backlog.entity.js';
import { NodeEntity, PayloadEntity } from './node.entity.js';
import { OutboxEntity, RunEntity, TombstoneEntity } from './run.entity.js';
import { SettingsEntity } from './settings.entity.js';
import { ClockEntity, TaskEntity, WorkerEntity } from './worker.entity.js';

export { NodeEntity, RunEntity };

export const ENTITIES = [
  RunEntity,
  NodeEntity,
  PayloadEntity,
  LaneEntity,
  RangeEntity,
  DispatchEntity,
  StartEntity,
  WorkerEntity,
  TaskEntity,
  ClockEntity,
  SettingsEntity,
  OutboxEntity,
  TombstoneEntity,
];
