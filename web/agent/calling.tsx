/** The two ways to call an agent, which share one input: the form, and the commands that follow it. */
import { useState } from 'preact/hooks';
import type { Part } from '../../src/bridge/protocol.js';
import { taskPath } from '../core/route.js';
import { useSession } from '../core/session.js';
import type { AgentDetail } from '../core/types.js';
import { InputEditor } from '../form/input-editor.js';
import { useInput } from '../form/use-input.js';
import { SendForm } from '../tasks/send-form.js';
import { Panel } from '../ui/layout.js';
import { Empty, NeedsCaller } from '../ui/states.js';
import { SnippetPanel } from './snippet-panel.js';

export function Calling({ agent }: { agent: AgentDetail }) {
  const { isCaller } = useSession();
  const [skillId, setSkillId] = useState(agent.skills[0]?.id);
  const skill = agent.skills.find(({ id }) => id === skillId);
  const input = useInput(skill);
  const contentOf = (part: Part) => ({ parts: [part], ...(skill && { metadata: { skillId } }) });
  const { howToAsk } = agent.access;

  const form = (
    <NeedsCaller to="send this agent a task">
      <SendForm
        agent={agent}
        action="Send task"
        note="This is a real request, on the terms above."
        content={() => (input.check() ? contentOf(input.part) : undefined)}
        onRefused={input.blame}
        onSent={({ id }) => location.assign(`#${taskPath(id)}`)}
      >
        <InputEditor input={input} />
      </SendForm>
    </NeedsCaller>
  );

  return (
    <>
      <Panel title="Try it">
        {agent.skills.length > 1 && (
          <label class="field">
            Skill
            <select value={skillId} onChange={(event) => setSkillId(event.currentTarget.value)}>
              {agent.skills.map(({ id, name }) => (
                <option key={id} value={id}>
                  {name}
                </option>
              ))}
            </select>
          </label>
        )}
        {!agent.callable && (
          <Empty title="This agent cannot be called here.">
            <p>The operator has no manifest for its capabilities.</p>
          </Empty>
        )}
        {agent.callable && (agent.access.granted || !isCaller) && form}
        {howToAsk !== undefined && (
          <div class="notice">
            <p class="strong">{isCaller ? 'Your party has no role with this agent.' : 'Calling it needs a role.'}</p>
            <p class="prose">{howToAsk || 'Ask its owner for one.'}</p>
          </div>
        )}
      </Panel>
      <SnippetPanel agent={agent} content={contentOf(input.sample)} />
    </>
  );
}
