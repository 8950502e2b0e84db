import { fileURLToPath } from 'node:url';

/** A DAR that `npm run test:canton` has built. */
export const darPath = (folder: string, name: string) =>
  fileURLToPath(new URL(`../../${folder}/.daml/dist/${name}-1.0.0.dar`, import.meta.url));
