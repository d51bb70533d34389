import { checkPrime } from 'node:crypto';
import { promisify } from 'node:util';
import { Injectable, Logger } from '@nestjs/common';
import { currentJob, Task } from 'nestjs-flexiq';

export const QUEUE = 'primes';

const RANGE_SIZE = 500;

interface Range {
  from: number;
  below: number;
}

// It works in Node's thread pool, which leaves the event loop free for heartbeats and probes.
const isPrime = promisify<bigint, boolean>(checkPrime);

@Injectable()
export class PrimeTasks {
  private readonly logger = new Logger(PrimeTasks.name);

  @Task('splitRange', { queue: QUEUE })
  split(below: number): Range[] {
    return Array.from({ length: Math.ceil(below / RANGE_SIZE) }, (_, index) => ({
      from: index * RANGE_SIZE,
      below: Math.min((index + 1) * RANGE_SIZE, below),
    }));
  }

  @Task('countPrimes', { queue: QUEUE })
  async count({ from, below }: Range): Promise<number> {
    const { runId, nodeName, signal } = currentJob();
    this.logger.log(`Starting ${nodeName} of run ${runId}`);
    let primes = 0;
    for (let candidate = from; candidate < below; candidate++) {
      signal.throwIfAborted();
      if (await isPrime(BigInt(candidate))) primes++;
    }
    return primes;
  }

  @Task('addUp', { queue: QUEUE })
  addUp(counts: number[]): number {
    return counts.reduce((total, count) => total + count, 0);
  }
}
