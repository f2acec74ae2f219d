/** Turns whatever a provider or the transport says about a failure into a `Fault`. */
import { APIConnectionError, APIError } from 'openai';
import { ZodError } from 'zod';
import { messageOf } from '../../../protocol/errors.ts';
import { preview } from '../../../protocol/text.ts';
import type { Fault } from '../model.ts';
import type { Json } from './dialect.ts';

const MESSAGE_LIMIT = 2000;

/** A failure that this side noticed and has already put in words. */
export class WireError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** Reads `{error: {message}}`, `{error: "…"}`, `{message}`, `{detail}`, a list of these, or plain text. */
export function faultIn(body: unknown): Fault {
  if (Array.isArray(body) && body.length > 0) return faultIn(body[0]);
  if (typeof body !== 'object' || body === null) return { message: preview(String(body), MESSAGE_LIMIT) };
  const { error, message, detail, code, type, metadata } = body as Json;
  if (error && (typeof error === 'object' || !message)) return faultIn(error);

  const said = [message, detail].find((each) => typeof each === 'string') ?? JSON.stringify(body);
  // A router says only that its provider failed, and keeps the provider's words here.
  const upstream = (metadata as Json | null | undefined)?.raw;
  return {
    message: preview(typeof upstream === 'string' ? `${said}: ${upstream}` : said, MESSAGE_LIMIT),
    ...((typeof code === 'string' || typeof code === 'number') && { code: String(code) }),
    ...(typeof type === 'string' && { type }),
  };
}

export function faultOf(error: unknown): Fault {
  if (error instanceof WireError) return { code: error.code, message: error.message };
  if (error instanceof APIConnectionError) {
    return {
      code: 'connection_failed',
      message: `The provider could not be reached: ${messageOf(error.cause ?? error)}`,
    };
  }
  if (error instanceof APIError) {
    const { status, headers, error: body } = error as APIError;
    const retryAfterMs = status === undefined ? undefined : retryAfter(headers);
    return {
      ...faultIn(body || `The provider answered ${status} with no body.`),
      ...(status !== undefined && { status }),
      ...(retryAfterMs !== undefined && { retryAfterMs }),
    };
  }
  if (error instanceof SyntaxError || error instanceof ZodError) {
    return { code: 'malformed_event', message: `The stream held a malformed event: ${preview(error.message, 300)}` };
  }
  return { code: 'stream_cut', message: `The stream broke off: ${messageOf(error)}` };
}

function retryAfter(headers: Headers | undefined): number | undefined {
  const exact = Number(headers?.get('retry-after-ms') || NaN);
  const value = headers?.get('retry-after') ?? '';
  const rough = /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  const delayMs = [exact, rough].find(Number.isFinite);
  return delayMs === undefined ? undefined : Math.max(0, Math.ceil(delayMs));
}
