import { counted } from '../core/format.js';
import type { AgentDetail } from '../core/types.js';
import { Badge, Json, Panel, Tags } from '../ui/layout.js';

export const Skills = ({ agent: { skills, omittedSkills } }: { agent: AgentDetail }) => (
  <Panel title="Skills">
    {skills.length === 0 && <p class="muted">This agent describes no skills.</p>}
    {skills.map((skill) => (
      <article key={skill.id} class="skill stack tight">
        <div class="row">
          <h3>{skill.name}</h3>
          <code class="muted">{skill.id}</code>
          {skill.typed && <Badge tone="info">Typed on the ledger</Badge>}
        </div>
        <p class="prose">{skill.description}</p>
        <Tags tags={skill.tags} />
        {skill.examples.length > 0 && (
          <details>
            <summary>Examples</summary>
            <pre>{skill.examples.join('\n\n')}</pre>
          </details>
        )}
        <Schema name="Input schema" schema={skill.inputSchema} />
        <Schema name="Output schema" schema={skill.outputSchema} />
      </article>
    ))}
    {omittedSkills > 0 && <p class="muted">Left out for size: {counted(omittedSkills, 'skill')}.</p>}
  </Panel>
);

const Schema = ({ name, schema }: { name: string; schema?: object }) =>
  schema ? (
    <details>
      <summary>{name}</summary>
      <Json value={schema} />
    </details>
  ) : null;
