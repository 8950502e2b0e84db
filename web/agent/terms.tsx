import { capOf, duration, feeOf, grouped, isFree } from '../core/format.js';
import type { AgentDetail } from '../core/types.js';
import { Fact } from '../ui/layout.js';

export const Terms = ({ agent: { terms, quota } }: { agent: AgentDetail }) => (
  <section class="panel" aria-label="Terms">
    <dl class="figures">
      <Fact
        name="Fee per request"
        note={
          !isFree(terms) &&
          (terms.feeInstrument
            ? `Paid on completion, in the token ${terms.feeInstrument.replace(/::[^/]*/, '')}`
            : 'Recorded as owed, not paid')
        }
      >
        {feeOf(terms)}
      </Fact>
      <Fact name="Cap per request">{capOf(terms)}</Fact>
      <Fact name="Requests per day" note={quota && `${grouped(quota.remaining)} left today (UTC)`}>
        {grouped(terms.maxRequestsPerDay)}
      </Fact>
      <Fact name="Latency target">{terms.latencyTargetMs ? duration(terms.latencyTargetMs) : 'None'}</Fact>
    </dl>
  </section>
);
