/**
 * Temporal's Lambda wrapper. Its package pins a copy of the SDK of its own, and a process can run only one. So the build
 * bundles it into this file, where it finds ours.
 */
export { type LambdaWorkerConfig, runWorker } from '@temporalio/lambda-worker';
