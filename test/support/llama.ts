import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { cachePath, condaCreate, findConda, findOnPath, installOnce } from '../../worker/programs.ts';
import { freePorts, LOOPBACK } from '../../worker/stack/temporal-server.ts';
import { CORPUS } from './corpus.ts';
import { endServer, spawnServer } from './server-process.ts';

/**
 * A real `llama-server` on loopback, with a tiny model that either calls `exec_command` or says "Done.". A token is
 * about a byte. Its provider needs `freeform_tools = false` on the Responses API.
 */
export async function startLlama({ window = 131_072 } = {}) {
  const program = await findLlama();
  const folder = mkdtempSync(join(tmpdir(), 'longhaul-llama-'));
  const weights = join(folder, 'tiny.gguf');
  await promisify(execFile)(process.execPath, [resolve(CORPUS, '../tools/tiny-model.mjs'), weights]);

  const [port] = await freePorts([0]);
  const args = [
    '-m',
    weights,
    '--host',
    LOOPBACK,
    '--port',
    `${port}`,
    '-c',
    `${window}`,
    '-np',
    '1',
    '-t',
    '1',
    '--offline',
  ];
  const child = await spawnServer(program, args, (output) => output.includes('server is listening'));
  return {
    url: `http://${LOOPBACK}:${port}/v1`,
    close: async () => {
      await endServer(child, 'SIGKILL');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

async function findLlama() {
  const prefix = join(cachePath(process.env), 'llama.cpp');
  const installed = findOnPath('llama-server', { PATH: join(prefix, 'bin') });
  if (installed) return installed;
  const conda = findConda(process.env);
  if (!conda) throw new Error('These tests install llama.cpp from conda-forge: put micromamba or conda on PATH.');
  return installOnce(prefix, 'llama-server', (draft) => condaCreate(conda, 'llama.cpp=*=cpu*', draft, process.env));
}
