import { Module } from '@nestjs/common';
import { FlexiqModule } from 'nestjs-flexiq';
import { ChecksumService } from './checksum.service.js';
import { ChecksumTasks } from './checksum.tasks.js';

const { DATABASE_URL, AMQP_URL, FLEXIQ_NAMESPACE } = process.env;
const servers = { broker: { url: AMQP_URL }, database: { url: DATABASE_URL }, namespace: FLEXIQ_NAMESPACE };

export const usesServers = Boolean(DATABASE_URL || AMQP_URL);

@Module({
  // With no options it runs embedded, and keeps its state in ./.flexiq.
  imports: [FlexiqModule.forRoot(usesServers ? servers : {})],
  providers: [ChecksumService, ChecksumTasks],
})
export class AppModule {}
