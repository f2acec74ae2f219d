/** Lines that stay, and below them, on a terminal, a few live ones that are drawn again and again. */
import { inert } from '../print.ts';

const TONES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, magenta: 35, cyan: 36 };
export type Tone = keyof typeof TONES;

/** Text and tone stay apart until they are written, so that no text can bring a tone, or anything else, of its own. */
export type Line = (string | [Tone, string])[];

const ERASE_BELOW = '\r\x1b[J';
const [WRAP_OFF, WRAP_ON] = ['\x1b[?7l', '\x1b[?7h'];
const WIDE = /[\p{Script=Han}\p{Script=Hangul}\u3000-\u30ff\uff00-\uff60\p{Emoji_Presentation}]/u;

export class Screen {
  readonly isTerminal: boolean;
  readonly #coloured: boolean;
  #live = '';

  constructor(private readonly stream: NodeJS.WriteStream) {
    this.isTerminal = stream.isTTY === true && process.env.TERM !== 'dumb';
    this.#coloured = this.isTerminal && !process.env.NO_COLOR;
  }

  get columns(): number {
    return this.stream.columns || 80;
  }

  get rows(): number {
    return this.stream.rows || 24;
  }

  /** Takes the live lines away, until the next `draw`. */
  write(lines: Line[]): void {
    const text = (this.#live && ERASE_BELOW) + lines.map((line) => `${this.#paint(line)}\n`).join('');
    this.#live = '';
    if (text) this.stream.write(text);
  }

  /**
   * The cursor rests on an empty row above the live lines, and the terminal may not wrap them. So they can be erased
   * without knowing how wide a character is, or whether the window has changed its size.
   */
  draw(lines: Line[]): void {
    const shown = lines.slice(-Math.max(this.rows - 2, 1));
    const live = shown.map((line) => `\n${this.#paint(line)}`).join('');
    if (!this.isTerminal || live === this.#live) return;
    this.#live = live;
    this.stream.write(live ? `${ERASE_BELOW}${WRAP_OFF}${live}${WRAP_ON}\x1b[${shown.length}A\r` : ERASE_BELOW);
  }

  #paint(line: Line): string {
    const spans = line.map((span) => {
      const text = inert(typeof span === 'string' ? span : span[1]).replaceAll('\n', ' ');
      return typeof span === 'string' || !this.#coloured ? text : `\x1b[${TONES[span[0]]}m${text}\x1b[0m`;
    });
    return spans.join('');
  }
}

/** Breaks text into rows of at most `columns`, between words where it can. */
export function wrap(text: string, columns: number): string[] {
  const rows: string[] = [];
  for (const line of text.replaceAll('\t', '    ').split(/\r?\n/)) {
    let [row, width] = ['', 0];
    for (const character of line) {
      if (width + widthOf(character) > columns) {
        const end = character === ' ' ? row.length : row.lastIndexOf(' ') + 1 || row.length;
        rows.push(row.slice(0, end).trimEnd());
        row = row.slice(end);
        width = widthOf(row);
        if (character === ' ') continue;
      }
      row += character;
      width += widthOf(character);
    }
    rows.push(row);
  }
  return rows;
}

function widthOf(text: string): number {
  let width = 0;
  for (const character of text) width += WIDE.test(character) ? 2 : 1;
  return width;
}
