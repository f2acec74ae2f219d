import type { Command } from 'commander';
import { EXIT } from '../exit-codes.ts';
import { oneLine, print, printJson } from '../print.ts';
import { table } from '../render/format.ts';

export function define(command: Command): void {
  command
    .description('check each part that a job needs, and say how to mend it')
    .option('--json', 'print a JSON array')
    .action(doctor);
}

async function doctor({ json }: { json?: boolean }): Promise<void> {
  const findings = await (await import('../../worker/doctor/doctor.ts')).diagnose(process.env);
  if (json) printJson(findings);
  else print(table(findings.map(({ status, part, detail }) => [status, part, oneLine(detail)])));
  if (findings.some(({ status }) => status === 'fail')) process.exitCode = EXIT.failed;
}
