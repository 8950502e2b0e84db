/** What a program gives to serve capabilities from functions. It imports nothing, as users' compilers read it. */

/** Who a call is for. */
export interface CallInfo {
  /** The same on both sides of the ledger, and on every call for one task. */
  taskId: string;
  /** The party that asked. */
  consumer: string;
  traceId: string;
  /** Fires when the worker stops waiting: after `answerSeconds`, or `shutdownSeconds` into a stop. */
  signal: AbortSignal;
}

/** Fields that any result may have, for the Service Record. */
interface Verdict {
  outcome?: 'Success' | 'Partial';
  accuracyPct?: string;
}

export type CapabilityFunction<Input, Output = object> = (
  input: Input,
  call: CallInfo,
) => (Output & Verdict) | Promise<Output & Verdict>;

/** By capability id. Decimals are strings. */
export interface CapabilityFunctions {
  settlement?: CapabilityFunction<
    { amount: string; currency: string; beneficiary?: string; reference?: string },
    { settlementId: string; settledAmount?: string }
  >;
  compliance?: CapabilityFunction<
    { subject: string; jurisdiction?: string },
    { approved: boolean; riskScore?: string; findings?: string[] }
  >;
  pricing?: CapabilityFunction<
    { instrument: string; currency?: string },
    { price: string; priceTimestamp: string | Date; priceCurrency?: string }
  >;
  /** An imported capability. Its function states the type of its own input. */
  [id: string]: CapabilityFunction<never> | undefined;
}

export interface FunctionAgent {
  /** For the agent's card. By default, its id. */
  name?: string;
  description?: string;
  version?: string;
  /** Every party that may call it: any other loses its role. Left out, they stay as they are. */
  consumers?: string[];
  capabilities: CapabilityFunctions;
}

/** Thrown by a function that has done nothing. The task is REJECTED, and the message goes on the ledger. */
export class DeclineError extends Error {
  override readonly name = 'DeclineError';
}
