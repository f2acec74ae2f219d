export const NOTIFY_WORKFLOW = 'notify';

/** Names the event that someone is to be told of. */
export interface Notice {
  /** The same on every attempt at a delivery. It is also the id of the workflow. */
  id: string;
  thread_id: string;
  seq: number;
}
