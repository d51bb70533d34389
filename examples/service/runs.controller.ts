import {
  BadRequestException,
  Body,
  Controller,
  Get,
  Headers,
  HttpCode,
  HttpStatus,
  NotFoundException,
  Param,
  Post,
} from '@nestjs/common';
import { FlexiqError, FlexiqService } from 'nestjs-flexiq';

const MAX_BELOW = 100_000_000;

/** It has no guard, so it must not be reachable from outside. */
@Controller('runs')
export class RunsController {
  constructor(private readonly queue: FlexiqService) {}

  /** With an `Idempotency-Key`, a client that got no answer can ask again, and gets the same run. */
  @Post()
  @HttpCode(HttpStatus.ACCEPTED)
  submit(@Body('below') below: unknown, @Headers('idempotency-key') key?: string) {
    if (typeof below !== 'number' || !Number.isInteger(below) || below < 0 || below > MAX_BELOW) {
      throw new BadRequestException(`Send JSON such as {"below": 100000}, with a whole number from 0 to ${MAX_BELOW}.`);
    }
    return this.queue.workflows
      .define('primes')
      .step('split', 'splitRange')
      .fanOut('count', { after: 'split', task: 'countPrimes' })
      .fanIn('total', { after: 'count', task: 'addUp' })
      .submit({ input: below, idempotencyKey: key || undefined });
  }

  @Get(':runId')
  async show(@Param('runId') runId: string) {
    const handle = this.queue.workflows.handle(runId);
    try {
      return { ...(await handle.status()), result: await handle.result() };
    } catch (error) {
      if (error instanceof FlexiqError && error.code === 'RUN_NOT_FOUND') throw new NotFoundException(error.message);
      throw error;
    }
  }
}
