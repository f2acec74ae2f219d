/** The SDK decodes a signal before its handler runs, and a payload that it cannot decode would fail the workflow task for good. */
import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';

/** Stands in for a payload that could not be decoded. Sent on, it is that payload again. */
export class Unreadable {
  constructor(readonly payload: Payload) {}
}

export const payloadConverter: PayloadConverter = {
  toPayload: (value) => (value instanceof Unreadable ? value.payload : defaultPayloadConverter.toPayload(value)),
  fromPayload<T>(payload: Payload): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return new Unreadable(payload) as T;
    }
  },
};
