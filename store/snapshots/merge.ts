/** Writes a job's changes into a person's folder, file by file: all of them, or none if one would cost a local change. */
import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { UsageError } from '../../protocol/errors.ts';
import type { Copy } from './capture.ts';
import { asInput, type Git, pathOf, readable } from './git.ts';
import { isRealFolder, statsOf } from './scan.ts';

const CONFLICTS_SHOWN = 20;

export interface Change {
  path: string;
  kind: 'added' | 'changed' | 'deleted';
}

interface Trees {
  /** What the job began with. */
  base: string;
  /** What the folder was last given. */
  pulled: string;
  result: string;
}

/** The mode and id of each file, by name. */
type Listing = Map<string, string>;

export async function mergeInto(copy: Copy, trees: Trees): Promise<Change[]> {
  const { git, folder } = copy;
  const list = (tree: string) => listTree(git, tree);
  const [base, pulled, result] = await Promise.all([list(trees.base), list(trees.pulled), list(trees.result)]);
  const touched = [...new Set([...base.keys(), ...pulled.keys(), ...result.keys()])]
    .filter((name) => base.get(name) !== result.get(name) || pulled.get(name) !== result.get(name))
    .sort();
  const local = await listLocal(copy, touched);

  const isUntouched = (name: string) => [base.get(name), pulled.get(name)].includes(local.get(name));
  // A person's edit of a pulled file stands while the job leaves that file alone. One that they put back is due again.
  const due = touched.filter(
    (name) => local.get(name) !== result.get(name) && (isUntouched(name) || pulled.get(name) !== result.get(name)),
  );
  const deleted = new Set(due.filter((name) => !result.has(name)));
  const conflicts = due.filter((name) => !isUntouched(name) || (!local.has(name) && isBlocked(folder, name, deleted)));
  if (conflicts.length > 0) throw refusal(folder, conflicts);

  // git looks again as it writes, and follows no symlink on the way to a file.
  const place = { workTree: folder, index: join(git.folder, 'index-local') };
  const [from, to] = [await treeOf(git, local, due), await treeOf(git, result, due)];
  if (due.length > 0) await git.run(['read-tree', '-m', '-u', from, to], place);
  const kindOf = (name: string) => (deleted.has(name) ? 'deleted' : local.has(name) ? 'changed' : 'added');
  return due.map((name) => ({ path: readable(name), kind: kindOf(name) }));
}

async function listTree(git: Git, tree: string): Promise<Listing> {
  const entries = await git.fields(['ls-tree', '-z', '-r', tree]);
  return new Map(entries.map((entry) => [entry.slice(entry.indexOf('\t') + 1), entry.slice(0, entry.indexOf('\t'))]));
}

async function listLocal({ git, folder }: Copy, names: string[]): Promise<Listing> {
  const present = names.filter((name) => {
    const stats = isRealFolder(folder, dirname(name)) ? statsOf(pathOf(folder, name)) : undefined;
    return stats?.isFile() || stats?.isSymbolicLink();
  });
  const place = { workTree: folder, index: join(git.folder, 'index-local') };
  await git.run(['update-index', '--add', '-z', '--stdin'], { ...place, input: asInput(present) });
  return listTree(git, await git.run(['write-tree'], place));
}

async function treeOf(git: Git, listing: Listing, names: string[]): Promise<string> {
  const index = join(git.folder, 'index-draft');
  const entries = names.filter((name) => listing.has(name)).map((name) => `${listing.get(name)}\t${name}`);
  await git.run(['read-tree', '--empty'], { index });
  await git.run(['update-index', '-z', '--index-info'], { index, input: asInput(entries) });
  return git.run(['write-tree'], { index });
}

/** Whether something that is to stay stands where a new file goes, or where one of its folders does. */
function isBlocked(root: string, name: string, deleted: Set<string>): boolean {
  const parts = name.split('/');
  for (let depth = 1; depth < parts.length; depth++) {
    const above = parts.slice(0, depth).join('/');
    const stats = statsOf(pathOf(root, above));
    if (!stats?.isDirectory()) return stats !== undefined && !deleted.has(above);
  }
  const stays = (each: string): boolean => {
    const stats = statsOf(pathOf(root, each));
    if (!stats?.isDirectory()) return stats !== undefined && !deleted.has(each);
    return readdirSync(pathOf(root, each), 'latin1').some((entry) => stays(`${each}/${entry}`));
  };
  return stays(name);
}

function refusal(folder: string, conflicts: string[]): UsageError {
  const more = conflicts.length > CONFLICTS_SHOWN ? [`and ${conflicts.length - CONFLICTS_SHOWN} more`] : [];
  const names = [...conflicts.slice(0, CONFLICTS_SHOWN).map(readable), ...more].join(', ');
  return new UsageError(
    `Nothing was pulled, since both the job and ${folder} have changed: ${names}. ` +
      'Set your changes aside, or pull into a new folder.',
  );
}
