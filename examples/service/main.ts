// A service that counts primes, one range to a job. docs/production.md says how to deploy it.
import { NestFactory } from '@nestjs/core';
import { FlexiqServer } from 'nestjs-flexiq';
import { AppModule } from './app.module.js';

const { HOST = '127.0.0.1', PORT = 3000 } = process.env;

// A container's first process ignores a signal that it has no handler for, and booting can wait for the servers.
const abandonBoot = () => process.exit();
process.once('SIGTERM', abandonBoot);
const app = await NestFactory.create(AppModule);
app.enableShutdownHooks([], { useProcessExit: true });
process.off('SIGTERM', abandonBoot);

app.connectMicroservice({ strategy: app.get(FlexiqServer) });
await app.startAllMicroservices();
await app.listen(PORT, HOST);
