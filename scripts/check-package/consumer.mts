/** A user's program. It is compiled against the installed package, strictly, and is never run. */
import { CantonA2AError, createClient, createMiddleware, factsOf, State, serve, TaskError } from 'canton-a2a';

const client = createClient({ url: 'http://localhost:8080', key: process.env.KEY });
try {
  const { task, facts } = await client.call('fx', { text: 'Hello' }, { signal: AbortSignal.timeout(1000) });
  if (task.status.state === State.completed && facts.outcome === 'Success') factsOf(await client.confirm(task.id));
  // @ts-expect-error A dispute needs a reason.
  await client.dispute(task.id);
} catch (error) {
  if (error instanceof TaskError) error.mayHaveRun satisfies boolean;
  // @ts-expect-error There is no such code.
  if (error instanceof CantonA2AError && error.code === 'missing') throw error;
}

await serve({
  config: 'worker.yaml',
  agents: {
    desk: {
      capabilities: {
        settlement: async ({ amount }, { taskId }) => ({
          settlementId: taskId,
          settledAmount: amount,
          outcome: 'Partial',
        }),
        nav: (input: { fund: string }) => ({ nav: input.fund }),
      },
    },
    // @ts-expect-error A price is a string.
    rough: { capabilities: { pricing: () => ({ price: 1.5, priceTimestamp: new Date() }) } },
  },
});
await (await createMiddleware({ config: {} })).stop();
