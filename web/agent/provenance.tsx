import type { AgentDetail } from '../core/types.js';
import { Fact, Panel, Time } from '../ui/layout.js';

export const Provenance = ({ agent: { provenance, agentId } }: { agent: AgentDetail }) => (
  <Panel title="Provenance">
    <p class="muted">
      This page is made from {provenance.kind === 'role' ? 'a role contract' : 'a public listing'} that its owner
      signed.
    </p>
    <dl class="facts ids">
      <Fact name="Agent id">{agentId}</Fact>
      <Fact name="Signatory">{provenance.signatory}</Fact>
      <Fact name="Contract">{provenance.contractId}</Fact>
      <Fact name="Template">{provenance.template}</Fact>
      <Fact name="Package">{provenance.packageId}</Fact>
      <Fact name="Synchronizer">{provenance.synchronizerId}</Fact>
      <Fact name="Created">
        <Time at={provenance.createdAt} />
      </Fact>
    </dl>
  </Panel>
);
