export { runAsJob, type TestJob } from './run-as-job.js';
export { useTestEngine } from './use-test-engine.js';
