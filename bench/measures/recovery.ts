/** How soon a job goes on, and how soon it stops. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stackStatus } from '../../worker/stack/stack.ts';
import { longhaul } from '../subjects/longhaul.ts';
import { repeat, type Row, timed, under } from '../support/figures.ts';
import { temporalServer } from '../support/machine.ts';
import { benchModel, calling, moment } from '../support/model.ts';

export async function* recovery(): AsyncGenerator<Row> {
  await using model = await benchModel();
  {
    await using embedded = await longhaul(model);
    for (const part of ['worker', 'server'] as const) {
      // Each kill comes a little later in a step than the last.
      const stalls = await repeat(6, async (index) => {
        const kill = () => process.kill(stackStatus(embedded.env).processes[part].pid!, 'SIGKILL');
        const script = calling('true', 30);
        const gaps = await embedded.run((reply, step) => {
          if (step === 20) setTimeout(kill, index * 8);
          return script(reply, step);
        });
        return Math.max(...gaps) / 1000;
      });
      yield under(8, `Work resumes after \`kill -9\` of the ${part}`, stalls, ' s');
    }
  }

  await using temporal = await temporalServer();
  await using subject = await longhaul(model, temporal);
  const starts = await repeat(5, async () => {
    const asked = moment();
    const thread = await subject.thread();
    const receipt = await thread.send(model.job((reply) => (asked.mark(), reply.answer('Done.'))).prompt);
    const start = performance.now();
    await using _cold = await subject.worker();
    await (await thread.turnOf(receipt)).result();
    return ((await asked.at) - start) / 1000;
  });
  yield under(2, "A cold worker, from its start until a waiting job's request", starts, ' s');

  await using _worker = await subject.worker();
  const interrupts = await repeat(10, async (index) => {
    const file = join(subject.workspace, `pid-${index}`);
    const cmd = `echo $$ > pid && mv pid ${file} && exec sleep 600`;
    const thread = await subject.thread({ sandbox: 'danger-full-access' });
    await thread.send(model.job((reply) => reply.exec(cmd, { yield_time_ms: 30_000 }).finish()).prompt);
    await until(() => existsSync(file));
    await sleep(200);
    const process = `/proc/${Number(readFileSync(file, 'utf8'))}`;
    return timed(() => Promise.all([thread.interrupt(), until(() => !existsSync(process))]));
  });
  yield under(300, 'An interrupt, until the command has ended', interrupts, ' ms');
}

async function until(holds: () => boolean) {
  for (const deadline = Date.now() + 30_000; !holds(); await sleep(2)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${holds.toString()}`);
  }
}
