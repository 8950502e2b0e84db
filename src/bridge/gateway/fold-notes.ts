/** How what is said during a request changes its task. */
import { CantonA2AError } from '../../util/errors.js';
import { MAX_TASK_BYTES, parseEvents, parseUserMessage } from '../conversation.js';
import type { Note } from '../model.js';
import type { Message } from '../protocol.js';
import type { Editor } from './editor.js';
import { contentHash } from './order.js';

export function onNote(editor: Editor, { kind, number, body }: Note): void {
  const { task, log, readable, hear } = editor;
  if (task.stage === 'closed') return;
  if (kind === 'CancelAsk') {
    if (task.cancel !== 'asked') log('cancel-asked');
    task.cancel = 'asked';
  } else if (kind === 'Turn') {
    const message = readable(() => parseUserMessage(body));
    if (message) onTurnNote(editor, message);
  } else if (Number(number) > task.lastNote) {
    task.lastNote = Number(number);
    task.bytesReceived += Buffer.byteLength(body);
    const said = readable(() => {
      if (task.bytesReceived <= MAX_TASK_BYTES) return parseEvents(body);
      throw new CantonA2AError('too-large', `The provider sent over ${MAX_TASK_BYTES} bytes of progress.`);
    });
    if (!said) return;
    for (const each of said) hear(each);
    if (task.timeline.at(-1)?.kind === 'progress') task.timeline.pop();
    log('progress', { detail: `note ${number}` });
  }
}

function onTurnNote({ task, log, addTurn }: Editor, message: Message): void {
  const { messageId } = message;
  const hash = contentHash(message);
  const known = task.turns.find((turn) => turn.messageId === messageId && turn.hash === hash);
  if (known?.onLedger) return;
  if (known) known.onLedger = true;
  else addTurn({ key: messageId, messageId, hash, onLedger: true }, message);
  log('turn');
}
