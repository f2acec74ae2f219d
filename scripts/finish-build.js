// What `tsc` does not do: bundle the workflows (so that a worker need not at start) and the trace page, and make the
// CLI executable.
import { chmodSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';

const dist = (path) => fileURLToPath(new URL(`../dist/${path}`, import.meta.url));

const { code } = await bundleWorkflowCode({
  workflowsPath: dist('workflows/index.js'),
  payloadConverterPath: dist('workflows/payload-converter.js'),
  logger: new DefaultLogger('WARN'),
});
writeFileSync(dist('workflow-bundle.js'), code);
await build({
  entryPoints: ['main.ts', 'main.css'].map((name) => dist(`../frontends/trace/page/${name}`)),
  outdir: dist('trace-page'),
  bundle: true,
  minify: true,
});
chmodSync(dist('cli/main.js'), 0o755);
