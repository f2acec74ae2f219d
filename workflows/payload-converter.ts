/** The SDK decodes a signal before its handler runs, and a payload that it cannot decode would fail the workflow task for good. */
import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';

/** Stands in for a payload that could not be decoded. */
export class Unreadable {}

export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<T>(payload: Payload): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return new Unreadable() as T;
    }
  },
};
