export type ReviewTarget =
  | { type: 'uncommitted' }
  | { type: 'base'; branch: string }
  | { type: 'commit'; sha: string }
  /** The instructions say what to review. */
  | { type: 'custom' };

export interface Finding {
  title: string;
  body: string;
  /** From 0, which blocks a release, to 3, which can wait. */
  priority: number;
  file: string;
  start_line: number;
  end_line: number;
}

export interface Review {
  findings: Finding[];
  verdict: 'correct' | 'incorrect';
  summary: string;
}

export function reviewText({ findings, summary }: Review): string {
  const entries = findings.map(
    ({ priority, title, file, start_line, end_line, body }) =>
      `[P${priority}] ${title}\n${file}:${start_line}${end_line > start_line ? `-${end_line}` : ''}\n${body}`,
  );
  return [summary, ...(entries.length > 0 ? entries : ['No findings.'])].join('\n\n');
}
