import { CantonA2AError, messageOf } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import { type LfPackage, readPackage } from './package.js';
import type { Dar } from './types.js';
import { wireMessages } from './wire.js';
import { unpackDar } from './zip.js';

/** Whatever is wrong with the file, now or at a later look-up, becomes one error that names it. */
export async function readDar(path: string): Promise<Dar> {
  function refuse(cause: unknown): never {
    // A TypeError is a message that lacks a part which every real package has.
    const why = cause instanceof TypeError ? 'a package in it is incomplete' : excerpt(messageOf(cause), 300);
    throw new CantonA2AError('invalid', `Cannot read ${path} as a DAR: ${why.replace(/\.$/, '')}.`, { cause });
  }
  function guarded<T>(read: () => T): T {
    try {
      return read();
    } catch (error) {
      refuse(error);
    }
  }

  const { main, dependencies } = await unpackDar(path).catch(refuse);
  const messages = wireMessages();
  const packages = new Map<string, LfPackage>();
  function packageOf(id: string): LfPackage {
    const found = packages.get(id);
    if (!found) throw new Error(`it needs the package ${excerpt(id, 64)}, and does not hold it`);
    return found;
  }
  function add(bytes: Buffer): string {
    const each = readPackage(bytes, messages, packageOf);
    packages.set(each.id, each);
    return each.id;
  }

  return guarded(() => {
    const mainPackageId = add(main);
    dependencies.forEach(add);
    return {
      mainPackageId,
      templates: [...packages.values()].flatMap((each) => each.templates()),
      definitionOf: ({ packageId, id, args }) => guarded(() => packageOf(packageId).definitionOf(id, args)),
    };
  });
}
