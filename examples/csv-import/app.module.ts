import { Module } from '@nestjs/common';
import { FlexiqModule } from 'nestjs-flexiq';
import { ImportService } from './import.service.js';
import { ImportTasks } from './import.tasks.js';
import { Shop } from './shop.js';

@Module({
  imports: [FlexiqModule.forRoot()],
  providers: [ImportService, ImportTasks, Shop],
})
export class AppModule {}
