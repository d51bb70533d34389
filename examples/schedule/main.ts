// Measures the folders in FOLDER once an hour, however many replicas of this run. Set DATABASE_URL and AMQP_URL, and:
//   node scripts/run.mjs examples/schedule/main.ts
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';

const app = await NestFactory.createApplicationContext(AppModule);
app.enableShutdownHooks();
