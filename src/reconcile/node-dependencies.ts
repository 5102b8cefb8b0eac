import type { AddressList } from '../addresses/choose.ts';
import type { NodeView } from '../addresses/node-view.ts';
import { queryKey } from '../addresses/inputs.ts';
import { namedBy } from '../model/names.ts';
import { splitList } from '../model/text.ts';
import type { NodeTracker } from './node-tracker.ts';
import type { Term } from '../runtime/controller.ts';
import { Debouncer } from '../runtime/debouncer.ts';
import { WorkQueue } from '../runtime/work-queue.ts';

/** What Services of one namespace ask of the Nodes, and the answer that each of them last got. */
interface Interest {
  answer: (nodes: NodeView) => string;
  answers: Map<string, string>;
}

/** Which Services depend on what about the Nodes, so that a change wakes those and no others, once it has settled. */
export class NodeDependencies {
  readonly #interests = new Map<string, Interest>();
  readonly #interestOf = new Map<string, string>();
  readonly #settling: Debouncer;
  readonly #term: Term;
  readonly #postponed = new Set<string>();
  readonly #woken = new Set<string>();

  constructor(tracker: NodeTracker, term: Term, settleMs: number) {
    this.#term = term;
    // A queue, since tenants choose how many questions there are, and each is put to every Node.
    const questions = new WorkQueue(term.signal);
    questions.start(1, async (id) => {
      const interest = this.#interests.get(id);
      const answer = interest?.answer(tracker.view().nodes);
      for (const [key, last] of interest?.answers ?? []) if (last !== answer) this.#wake(key);
    });
    this.#settling = new Debouncer(settleMs, term.signal, () => {
      for (const key of this.#postponed) this.#wake(key);
      for (const id of this.#interests.keys()) questions.add(id);
    });
    tracker.onChange(term.signal, () => this.#settling.noteChange());
  }

  /** `list` was made from `nodes`. Without it, forgets the Service. */
  update(key: string, nodes: NodeView, list: AddressList | undefined): void {
    this.#forget(key);
    if (!list) return;
    const { nodeQuery } = list.inputs;
    // An address that no Node gives may still become guarded, or cease to be.
    const others = [...list.own, ...list.standIns, ...list.leftOut]
      .map(({ address }) => (typeof address === 'string' ? address : address.text))
      .join();
    const id = `${namedBy(key).namespace}/${queryKey(nodeQuery)} ${others}`;
    const interest = this.#interests.get(id) ?? {
      answer: (view) =>
        view.select(nodeQuery).gist +
        splitList(others)
          .map((address) => view.guard(address)?.[0])
          .join(),
      answers: new Map(),
    };
    interest.answers.set(key, interest.answer(nodes));
    this.#interests.set(id, interest);
    this.#interestOf.set(key, id);
  }

  /** Whether a write should wait for the Nodes to settle. If so, the key is woken then, and does not wait twice. */
  postpones(key: string): boolean {
    if (!this.#settling.isPending || this.#woken.has(key)) return false;
    this.#postponed.add(key);
    return true;
  }

  /** The Service is right, or gone. */
  done(key: string): void {
    this.#woken.delete(key);
  }

  #wake(key: string): void {
    this.#postponed.delete(key);
    this.#woken.add(key);
    this.#term.queue.add(key);
  }

  #forget(key: string): void {
    const id = this.#interestOf.get(key) ?? '';
    const answers = this.#interests.get(id)?.answers;
    this.#interestOf.delete(key);
    if (answers?.delete(key) && answers.size === 0) this.#interests.delete(id);
  }
}
