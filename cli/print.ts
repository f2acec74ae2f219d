/** The ways out of the process. Whatever goes through them is text, and never a command to the terminal. */

/** A result, on stdout. */
export function print(text: string): void {
  process.stdout.write(`${inert(text)}\n`);
}

/** One value on one line of stdout. */
export function printJson(value: unknown): void {
  print(JSON.stringify(value));
}

/** Progress or advice, on stderr. */
export function say(text: string): void {
  process.stderr.write(`${inert(text)}\n`);
}

export function warn(message: string): void {
  say(`warning: ${oneLine(message)}`);
}

/**
 * Shows control characters, other than tabs and line ends, and the marks that reverse text. Those that JSON leaves bare
 * become JSON's escapes, so that JSON keeps its meaning.
 */
export function inert(text: string): string {
  return text.replace(/\r\n|[^\P{Cc}\t\n]|[\u202d\u202e]/gu, (found) => {
    if (found === '\r\n') return '\n';
    const code = found.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `\\u${code.toString(16).padStart(4, '0')}`;
  });
}

export function oneLine(text: string): string {
  return text.trim().replace(/\s+/g, ' ');
}
