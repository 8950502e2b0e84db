import { destination, type Logger, pino } from 'pino';

export const createLog = (level: string): Logger =>
  pino({ level, base: undefined }, destination({ dest: 2, sync: true }));
