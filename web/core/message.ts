import type { Message } from '../../src/bridge/protocol.js';

export type Content = Pick<Message, 'parts' | 'metadata' | 'taskId'>;

export function newMessage(content: Content): Message {
  // randomUUID exists only on HTTPS and localhost.
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const messageId = Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
  return { messageId, role: 'ROLE_USER', ...content };
}
