/** A tool with an effect that cannot be looked up afterwards. Only the call journal keeps it from running twice. */
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { defineTool } from '#dist/index.js';

export const tools = [
  defineTool({
    name: 'charge_card',
    description: 'Charges a card.',
    parameters: z.object({ effect: z.string() }),
    async run({ effect }) {
      appendFileSync(join(process.env.LEDGER, 'effects'), `${effect}\n`);
      await sleep(500);
      return 'Charged.';
    },
  }),
];
