import type { Logger } from 'pino';
import { subjectOf } from '../../kube/events.ts';
import { SERVICES } from '../../kube/paths.ts';
import { keyOf } from '../../model/names.ts';
import type { Notice, Reason } from '../../model/reasons.ts';
import { quote } from '../../model/text.ts';
import { attempt, NoticeError } from '../../runtime/attempt.ts';
import type { Result, Term } from '../../runtime/controller.ts';
import type { ServiceWriter } from '../../reconcile/service-writer.ts';
import type { Allocations } from './allocations.ts';
import type { Allocation } from './api.ts';
import * as plan from './plan.ts';
import { ANNOTATIONS, FINALIZER, type AllocatedService } from './service.ts';

type Writer = ServiceWriter<AllocatedService>;

/** The mark that called for the release goes last, so that a crash on the way leaves it to be done again. */
export async function unmark(
  writer: Writer,
  service: AllocatedService,
  released?: Allocation,
): Promise<void> {
  const status = plan.statusWithout(service, released);
  const metadata = { annotations: Object.fromEntries(ANNOTATIONS.map((key) => [key, null])) };
  if (plan.hasChangedHands(service))
    await writer.setStatus(await writer.removeFinalizer(service, FINALIZER, { metadata }), status);
  else await writer.removeFinalizer(await writer.setStatus(service, status), FINALIZER, { metadata });
}

/** Applies the plan, for one term. */
export class Allocator {
  readonly #term: Term;
  readonly #writer: Writer;
  readonly #allocations: Allocations;
  readonly #log: Logger;

  constructor(term: Term, writer: Writer, allocations: Allocations, log: Logger) {
    this.#term = term;
    this.#writer = writer;
    this.#allocations = allocations;
    this.#log = log;
  }

  async reconcile(key: string): Promise<Result> {
    // Not from the cache: a copy that is a moment old could have us allocate twice, or for a Service that is gone.
    const service = await this.#writer.read(key);
    const orphan = await this.#allocations.releaseOrphan(key, service, this.#term.signal);
    if (orphan) this.#log.info({ key }, `Released ${quote(orphan.id)} after its Service had gone`);
    if (!service) {
      this.#writer.forget(key);
      this.#term.conditions.forget(key);
      return {};
    }

    const intent = plan.intentOf(service);
    const failure = intent.action === 'hold' ? 'AllocationFailed' : 'ReleaseFailed';
    return attempt(this.#term, { subject: subjectOf(SERVICES, service), failure }, async ({ notices }) => {
      if (intent.action === 'warn') notices.push(intent.warning);
      if (intent.action === 'hold') await this.#hold(service, notices);
      else if (intent.action === 'release') await this.#release(service);
      else if (!service.hasFinalizer) this.#allocations.forget(key);
    });
  }

  async #hold(read: AllocatedService, warnings: Notice[]): Promise<void> {
    const { signal } = this.#term;
    const service = await this.#writer.addFinalizer(read, FINALIZER);
    const { allocation, rejections } = await this.#allocations.find(service, signal);
    if (allocation) {
      const edits = plan.annotationEdits(service, allocation);
      warnings.push(...plan.corrections(service, edits));
      const patch = edits.size > 0 ? { metadata: { annotations: Object.fromEntries(edits) } } : undefined;
      const annotated = await this.#writer.keep(service, 'the annotations', allocation, patch);
      return this.#publish(annotated, allocation, warnings);
    }

    warnings.push(...rejections);
    const obstacle = plan.whyNotAllocatable(service);
    if (obstacle) return void warnings.push(obstacle);
    // Otherwise a release would take the lost id for one that it had deleted, and not ask what became of this POST.
    if (rejections.some(plan.isLoss))
      await this.#writer.setStatus(service, plan.statusOfLoss(service, new Date()));
    signal.throwIfAborted();
    const made = await this.#allocations.create(service);
    const recorded = await this.#writer.annotateRegardless(service, plan.annotationEdits(service, made));
    // Otherwise it changed during the POST, and the watch has queued it again.
    if (recorded.scope === 'Ours') await this.#publish(recorded, made, warnings);
  }

  async #publish(service: AllocatedService, allocation: Allocation, warnings: Notice[]): Promise<void> {
    const sent = this.#allocations.portsOf(service);
    const ports = plan.allocatedPorts(service, allocation, sent);
    const status = plan.statusWith(service, allocation, ports, new Date());
    await this.#writer.keep(service, 'the status', allocation, status && { status });
    warnings.push(...plan.portWarnings(service, ports));

    const [id, address] = [quote(allocation.id), plan.addressOf(allocation)];
    if (!address)
      throw new NoticeError(
        'InvalidAddress',
        `Allocation ${id} is kept, but the API gives no usable IP for it.`,
      );
    if (!status) return;
    const newReason = sent === undefined ? 'Adopted' : 'Allocated';
    const reason = plan.recordOf(service)?.id === allocation.id ? 'StatusRestored' : newReason;
    this.#announce(service, reason, `The address is ${address}, from allocation ${id}`);
  }

  async #release(service: AllocatedService): Promise<void> {
    const released = await this.#allocations.release(service, this.#term.signal);
    if (released) this.#announce(service, 'Released', `Gave back allocation ${quote(released.id)}`);
    await unmark(this.#writer, service, released);
    this.#allocations.forget(keyOf(service));
  }

  #announce(service: AllocatedService, reason: Reason, message: string): void {
    this.#log.info({ key: keyOf(service), reason }, message);
    this.#term.events.normal(subjectOf(SERVICES, service), reason, message);
  }
}
