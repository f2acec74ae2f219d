/** The largest image that a prompt, `view_image` or an MCP result may carry. */
export const MAX_IMAGE_BYTES = 10 * 2 ** 20;

/** The formats that providers take, by their first bytes in hex. */
const SIGNATURES = {
  'image/png': /^89504e470d0a1a0a/,
  'image/jpeg': /^ffd8ff/,
  'image/gif': /^474946383[79]61/,
  'image/webp': /^52494646.{8}57454250/,
};

/** The media type of a PNG, JPEG, GIF or WebP image. A file's name is no guide to it. */
export function imageType(bytes: Uint8Array): string | undefined {
  const start = Array.from(bytes.subarray(0, 12), (byte) => byte.toString(16).padStart(2, '0')).join('');
  return Object.entries(SIGNATURES).find(([, signature]) => signature.test(start))?.[0];
}
