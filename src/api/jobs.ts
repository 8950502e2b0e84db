/** What the worker's operator must look at: held requests, work that may have run, and answers that the ledger did not get. */
import { Router } from 'express';
import type { Access } from '../access/access.js';
import type { Job } from '../bridge/worker/job.js';
import type { Worker } from '../bridge/worker/worker.js';
import { sendJson } from '../util/serve.js';

const PAGE_SIZE = 100;

export type JobSummary = ReturnType<typeof summaryOf>;

function summaryOf({ id, agentId, consumer, traceId, createdAt, phase, flag, upstreamId, recordId, kept }: Job) {
  const hasAnswer = kept !== undefined;
  return {
    id,
    agentId,
    consumer,
    traceId,
    createdAt,
    phase,
    reason: flag,
    upstreamTaskId: upstreamId,
    recordId,
    hasAnswer,
  };
}

export function jobRoutes({ worker: { operator }, access }: { worker: Worker; access: Access }): Router {
  const router = Router()
    .use('/v1/admin/jobs', ({ headers }, _response, next) => {
      access.requireAdmin(headers);
      next();
    })
    .get('/v1/admin/jobs', async ({ query }, response) => {
      const jobs = await operator.flagged(String(query.pageToken ?? ''), PAGE_SIZE);
      sendJson(response, { jobs: jobs.map(summaryOf), nextPageToken: jobs[PAGE_SIZE - 1]?.id ?? '' });
    })
    .get('/v1/admin/jobs/:id', async ({ params }, response) => {
      const job = await operator.get(params.id);
      sendJson(response, { ...summaryOf(job), input: job.input, answer: job.kept });
    });
  for (const action of ['release', 'decline', 'dismiss'] as const) {
    router.post(`/v1/admin/jobs/:id/${action}`, async ({ params }, response) => {
      sendJson(response, summaryOf(await operator[action](params.id)));
    });
  }
  return router;
}
