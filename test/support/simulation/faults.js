// What goes wrong between a controller and the API server. Each takes the world and the step's helpers.

export const FAULTS = {
  lag: (_, { link, kind, pick }) => (link.lag[kind] = pick([0, 0, 300, 2000, 8000])),
  stall: (_, { link, kind }) => link.stall(kind),
  loseReplies: (_, { link, pick }) => (link.loss = pick([0, 0.5])),
  compactAndCut(world, { link }) {
    world.store.compact();
    link.cut();
  },
  disconnect(_, { link, pick }) {
    link.isDown = true;
    link.cut();
    setTimeout(() => (link.isDown = false), pick([500, 5000, 20_000]));
  },
  restart: (world, { pick }) => world.restart(pick([0, 1])),
};

export const GAPS_MS = [0, 0, 5, 30, 30, 100, 200, 300, 1000, 3000, 12_000];

/** Ends the faults, lets the controllers catch up, and stops them. Gives a fault if they still wrote after that. */
export async function heal({ replicas, judge }, clock, healingMs) {
  for (const { link } of replicas) Object.assign(link, { lag: {}, loss: 0, companions: {} });
  await clock.tickAsync(healingMs);
  const { writes } = judge;
  await clock.tickAsync(45_000);
  const faults = judge.writes > writes ? ['the writes never came to rest'] : [];
  for (const replica of replicas) replica.kill();
  await clock.tickAsync(5000);
  return faults;
}
