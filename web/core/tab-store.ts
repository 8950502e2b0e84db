/** sessionStorage, apart for each path, since several registries may share an origin. */
const prefix = `canton-a2a ${location.pathname} `;

export const tabStore = {
  get: <T>(name: string): T | undefined => JSON.parse(sessionStorage.getItem(prefix + name) ?? 'null') ?? undefined,
  set(name: string, value: unknown): void {
    if (value === undefined) sessionStorage.removeItem(prefix + name);
    else sessionStorage.setItem(prefix + name, JSON.stringify(value));
  },
  clear(): void {
    for (const name of Object.keys(sessionStorage)) if (name.startsWith(prefix)) sessionStorage.removeItem(name);
  },
};
