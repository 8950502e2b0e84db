/** A provider whose function never returns. It tells its parent when it is up, and then each task's id. */
import { serve } from 'canton-a2a';

const [config, agentId] = process.argv.slice(2);
const settlement = (_input, { taskId }) => new Promise(() => process.send(taskId));
await serve({ config, agents: { [agentId]: { capabilities: { settlement } } } });
process.send('up');
