/**
 * The networks of threads, inside a supervisor. The supervisor that needs one first makes it, and serves it for as long as
 * any command uses it. The supervisors of later workers find it by its record, and only enter it.
 */
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { identify, isAlive, type ProcessId } from '../../commands/processes.ts';
import { createOnce, readJson } from '../../commands/records.ts';
import { bestEffort } from '../../commands/supervise.ts';
import { type Network, type NetworkPlan, openNetwork } from './network.ts';
import { OwnServices } from './own-services.ts';
import { readAll } from './records.ts';

export interface Membership {
  holder: ProcessId;
  /** For when nothing of the command is left. */
  leave(): void;
}

interface Served {
  plan: NetworkPlan;
  network: Network;
  lastUsed: number;
}

/** An unused network holds nothing of value. It is kept only to spare the thread's next command the making of one. */
const LINGER_MS = 180_000;
const TEND_MS = 1000;

export class ThreadNetworks {
  readonly #home: string;
  readonly #self = identify(process.pid);
  /** Both by the path of the record. */
  readonly #served = new Map<string, Served>();
  readonly #opening = new Map<string, Promise<void>>();
  #own?: OwnServices;
  #lingerMs = LINGER_MS;
  #timer?: NodeJS.Timeout;

  constructor(home: string) {
    this.#home = home;
  }

  /** `token` names the command. */
  async join(plan: NetworkPlan, token: string): Promise<Membership> {
    const record = recordOf(plan);
    const leave = () => {
      bestEffort(() => rmSync(join(usersOf(plan), `${token}.json`)));
      const served = this.#served.get(record);
      if (served) served.lastUsed = performance.now();
      if (served) this.#closeIfUnused(served);
    };
    // The command is listed before the record is read, and `#closeIfUnused` goes the other way. So one sees the other.
    mkdirSync(usersOf(plan), { recursive: true, mode: 0o700 });
    createOnce(usersOf(plan), `${token}.json`, JSON.stringify(this.#self));
    try {
      if (!liveHolder(plan)) await this.#openOnce(plan);
      await this.#served.get(record)?.network.refresh?.(0);
      const holder = liveHolder(plan);
      if (!holder) throw new Error("the sandbox's network ended as it was made");
      return { holder, leave };
    } catch (error) {
      leave();
      throw error;
    }
  }

  /** No more commands will come, so each network ends with the last one that uses it. */
  windDown(): void {
    this.#lingerMs = 0;
    this.#tend();
  }

  #openOnce(plan: NetworkPlan): Promise<void> {
    const record = recordOf(plan);
    const opening = this.#opening.get(record) ?? this.#open(plan).finally(() => this.#opening.delete(record));
    this.#opening.set(record, opening);
    return opening;
  }

  async #open(plan: NetworkPlan): Promise<void> {
    this.#close(plan);
    rmSync(recordOf(plan), { force: true });
    const network = await openNetwork(plan, (this.#own ??= new OwnServices(this.#home, plan.services)));
    const served = { plan, network, lastUsed: performance.now() };
    this.#served.set(recordOf(plan), served);
    this.#timer ??= setInterval(() => this.#tend(), TEND_MS);
    if (!publish(served)) this.#close(plan); // Another supervisor was quicker.
  }

  #tend(): void {
    for (const served of this.#served.values()) {
      served.network.refresh?.(TEND_MS / 2).catch(() => {}); // The next command tries again, and reports it.
      this.#closeIfUnused(served);
    }
  }

  #closeIfUnused(served: Served): void {
    const { plan, network, lastUsed } = served;
    if (performance.now() - lastUsed < this.#lingerMs) return;
    bestEffort(() => {
      if (isUsed(plan)) return;
      if (liveHolder(plan)?.pid === network.holder.pid) rmSync(recordOf(plan));
      if (isUsed(plan)) publish(served);
      else this.#close(plan);
    });
  }

  #close(plan: NetworkPlan): void {
    this.#served.get(recordOf(plan))?.network.close();
    this.#served.delete(recordOf(plan));
    if (this.#served.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}

/** A thread that gains or loses the whole network gets another namespace, so no running command gains or loses it. */
const kindOf = ({ pasta }: NetworkPlan): string => (pasta ? 'open' : 'closed');
const usersOf = (plan: NetworkPlan): string => join(plan.folder, kindOf(plan));
const recordOf = (plan: NetworkPlan): string => `${usersOf(plan)}.json`;

function publish({ plan, network }: Served): boolean {
  return createOnce(plan.folder, `${kindOf(plan)}.json`, JSON.stringify(network.holder));
}

function liveHolder(plan: NetworkPlan): ProcessId | undefined {
  const holder = readJson<ProcessId>(recordOf(plan));
  return isAlive(holder) ? holder : undefined;
}

function isUsed(plan: NetworkPlan): boolean {
  return [...readAll<ProcessId>(usersOf(plan)).values()].some(isAlive);
}
