/** Page tokens and cursors. They are not secret and not signed: whatever one says, a caller sees only its own view. */

export const encodeToken = (fields: (string | number)[]): string =>
  Buffer.from(JSON.stringify(fields)).toString('base64url');

/** A token's fields, which the caller must check. A token that is not one of ours has none. */
export function decodeToken(token: string): unknown[] {
  try {
    const fields = JSON.parse(Buffer.from(token, 'base64url').toString());
    return Array.isArray(fields) ? fields : [];
  } catch {
    return [];
  }
}
