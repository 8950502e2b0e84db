import { CantonA2AError } from '../../util/errors.js';

/** AP2's three codes for a mandate that fails, then ours. */
type Reason =
  'invalid_credential' | 'invalid_mandate' | 'unresolved_constraint' | 'mandate_required' | 'spending_policy';

/** The reason leads the message, where a program can find it in any binding. */
export const refusal = (reason: Reason, message: string) => new CantonA2AError('forbidden', `${reason}: ${message}`);
