/** What a sandbox must open so that git can commit, and what it must close so that git runs nothing outside it. */
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';

interface GitPaths {
  /** The repository's own folder, which for a worktree or a submodule lies outside the root. */
  folders: string[];
  /** Hooks, config, and the files that tell git where to find them. */
  control: string[];
  /** The same, but absent. git takes even an empty one for an error, so nothing can be mounted there. */
  forbidden: string[];
}

const MAX_FILE_BYTES = 2 ** 20;

/** Real paths, for the repository at `root`. With `prepare`, control paths that are missing are made, empty. */
export function gitPaths(root: string, prepare: boolean): GitPaths {
  const dotGit = join(root, '.git');
  const stats = lstatSync(dotGit, { throwIfNoEntry: false });
  const repository = stats?.isDirectory() ? dotGit : stats?.isFile() ? linkedRepository(root) : undefined;
  const pointer = stats?.isFile() ? [dotGit] : [];
  if (!repository) return { folders: [], control: pointer, forbidden: [] };

  const control = [...pointer];
  const forbidden: string[] = [];
  for (const folder of withSubmodules(repository)) {
    const worktrees = subfolders(join(folder, 'worktrees'));
    const perWorktree = [folder, ...worktrees].map((each) => join(each, 'config.worktree'));
    const [hooks, config] = [join(folder, 'hooks'), join(folder, 'config')];
    if (prepare) {
      ensure(hooks, () => mkdirSync(hooks));
      for (const file of [config, ...(/worktreeconfig/i.test(smallFile(config)) ? perWorktree : [])]) {
        ensure(file, () => writeFileSync(file, '', { flag: 'wx' }));
      }
    }
    control.push(hooks, config, ...perWorktree, ...worktrees.map((each) => join(each, 'commondir')));
    forbidden.push(join(folder, 'commondir'));
  }
  return { folders: [repository], control: control.flatMap((path) => existing(path) ?? []), forbidden };
}

/** Where a `.git` file leads, if that repository points back. A command could have written the file to name any other. */
function linkedRepository(root: string): string | undefined {
  const follow = (from: string, path?: string): string | undefined => path && existing(resolve(from, path.trim()));
  const gitDir = follow(root, /^gitdir: (.+)/.exec(smallFile(join(root, '.git')))?.[1]);
  if (!gitDir) return undefined;
  if (basename(dirname(gitDir)) === 'worktrees') {
    const repository = dirname(dirname(gitDir));
    const pointsBack = follow(gitDir, smallFile(join(gitDir, 'gitdir'))) === join(root, '.git');
    return pointsBack && existsSync(join(repository, 'objects')) ? repository : undefined;
  }
  const worktree = /^\s*worktree = (.+)/m.exec(smallFile(join(gitDir, 'config')))?.[1];
  return follow(gitDir, worktree) === root ? gitDir : undefined;
}

function withSubmodules(repository: string): string[] {
  const within = (folder: string): string[] =>
    subfolders(folder).flatMap((each) => (existsSync(join(each, 'HEAD')) ? withSubmodules(each) : within(each)));
  return [repository, ...within(join(repository, 'modules'))];
}

/** Never through a link. */
function subfolders(folder: string): string[] {
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  const entries = readdirSync(folder, { withFileTypes: true });
  return entries.filter((entry) => entry.isDirectory()).map((entry) => join(folder, entry.name));
}

function ensure(path: string, make: () => void): void {
  try {
    if (!existsSync(path)) make();
  } catch {
    // Another command has just made it, or this user cannot, and then neither can the command.
  }
}

/** Empty for anything else, such as a FIFO that would never end. */
function smallFile(path: string): string {
  const stats = existsSync(path) && lstatSync(path);
  return stats && stats.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(path, 'utf8') : '';
}

/** The real path, if something is there that this user can reach. */
export function existing(path: string): string | undefined {
  return existsSync(path) ? realpathSync.native(path) : undefined;
}
