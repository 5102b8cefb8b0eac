import type { AddressList } from '../addresses/choose.ts';
import { queryKey } from '../addresses/inputs.ts';
import type { NodeView } from '../addresses/node-view.ts';
import { namedBy } from '../model/names.ts';
import { WorkQueue } from '../runtime/work-queue.ts';
import type { Plan } from './delivery.ts';

/** What some Services of one namespace ask of the Nodes, and the answer that each of them was last planned with. */
interface Question {
  ask: (nodes: NodeView) => string;
  answers: Map<string, string>;
}

export interface DependencyOptions {
  nodes: () => NodeView;
  /** Part of every answer. */
  digest: (nodes: NodeView) => string;
  wake: (key: string) => void;
  signal: AbortSignal;
}

function questionOf({ inputs, own, standIns, leftOut }: AddressList): [string, Question['ask']] {
  const { nodeQuery } = inputs;
  // An address that no Node gives may still become guarded, or cease to be.
  const others = [...own, ...standIns]
    .map(({ address }) => address.text)
    .concat(leftOut.map(({ address }) => address));
  return [
    `${queryKey(nodeQuery)} ${others.join()}`,
    (view) => view.select(nodeQuery).gist + others.map((address) => view.guard(address)?.[0]).join(),
  ];
}

/** Which Services depend on what about the Nodes, so that a change wakes those and no others. */
export class NodeDependencies {
  readonly #options: DependencyOptions;
  readonly #questions = new Map<string, Question>();
  readonly #questionOf = new Map<string, string>();
  /** A queue, since tenants choose how many questions there are, and each is put to every Node. */
  readonly #toAsk: WorkQueue;

  constructor(options: DependencyOptions) {
    this.#options = options;
    this.#toAsk = new WorkQueue(options.signal);
    this.#toAsk.start(1, async (id) => {
      const question = this.#questions.get(id);
      const answer = question?.ask(options.nodes());
      for (const [key, last] of question?.answers ?? []) if (last !== answer) options.wake(key);
    });
  }

  wakeChanged(): void {
    for (const id of this.#questions.keys()) this.#toAsk.add(id);
  }

  /** The plan was made from the present Nodes. Without one, forgets the Service. */
  set(key: string, plan: Plan | undefined): void {
    const former = this.#questionOf.get(key) ?? '';
    const { answers } = this.#questions.get(former) ?? {};
    if (answers?.delete(key) && answers.size === 0) this.#questions.delete(former);
    this.#questionOf.delete(key);
    if (!plan) return;

    const { nodes, digest } = this.#options;
    const [text, ask] = plan.list ? questionOf(plan.list) : ['', () => ''];
    const id = `${namedBy(key).namespace}/${text}`;
    const question = this.#questions.get(id) ?? {
      ask: (view) => ask(view) + digest(view),
      answers: new Map(),
    };
    question.answers.set(key, question.ask(nodes()));
    this.#questions.set(id, question);
    this.#questionOf.set(key, id);
  }
}
