import { Check, Column, Entity, PrimaryColumn } from 'typeorm';
import type { Limits } from '../../workflow/plan.js';

/** The limits of the tracker that booted last. The command advances runs too, and has no other way to learn them. */
@Entity('settings')
@Check('settings_id_check', 'id')
export class SettingsEntity {
  @PrimaryColumn('boolean') id!: boolean;
  @Column('json') limits!: Limits;
}
