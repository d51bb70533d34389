import { Module } from '@nestjs/common';
import { FlexiqModule } from 'nestjs-flexiq';
import { ArchiveService } from './archive.service.js';
import { ArchiveTasks } from './archive.tasks.js';

@Module({
  imports: [FlexiqModule.forRoot()],
  providers: [ArchiveService, ArchiveTasks],
})
export class AppModule {}
