// Each scenario takes `{ isQuick, executable }`, starts a cluster of its own, and gives the figures of one table.
import { agent } from './agent.js';
import { controllers } from './controllers.js';
import { direct } from './direct.js';
import { growth } from './growth.js';
import { large } from './large.js';
import { router } from './router.js';
import { small } from './small.js';
import { status } from './status.js';
import { sweep } from './sweep.js';
import { tenant } from './tenant.js';

export const SCENARIOS = {
  small,
  large,
  sweep,
  growth,
  controllers,
  direct,
  tenant,
  agent,
  router,
  status,
};
