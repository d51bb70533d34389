import { Engine } from '../../src/engine/engine.js';
import { seededRandom } from './random.js';

/** Makes what apps publish unreliable. Their broker says that all went well, and RabbitMQ carries what is left. */
export function unreliableNetwork(seed, leaseMs) {
  const random = seededRandom(seed);
  const counts = { dropped: 0, repeated: 0, delayed: 0 };
  const timers = new Set<NodeJS.Timeout>();

  /** Most are overtaken by a few others. Some come after their jobs were given up for lost. */
  function later(publish) {
    const delayMs = random() * (random() < 0.2 ? 3 * leaseMs : 100);
    timers.add(setTimeout(() => publish().catch(() => {}), delayMs));
  }

  async function mistreat(publish) {
    const fate = random();
    if (fate < 0.04) {
      counts.dropped++;
    } else if (fate < 0.12) {
      counts.delayed++;
      later(publish);
    } else if (fate < 0.24) {
      counts.repeated++;
      later(publish);
      await publish();
    } else {
      await publish();
    }
  }

  return {
    counts,
    attach(app) {
      const { broker } = app.get(Engine);
      for (const method of ['send', 'broadcast']) {
        const publish = broker[method].bind(broker);
        broker[method] = (address, body) => mistreat(() => publish(address, body));
      }
    },
    close: () => timers.forEach(clearTimeout),
  };
}
