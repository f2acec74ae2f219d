// Runs inside Codex's network namespace, and carries one loopback port out of it through a Unix socket.
import { spawn } from 'node:child_process';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [port, path, ...args] = process.argv.slice(2);
createServer((socket) => pipeline(socket, connect(path), socket, () => {})).listen(Number(port), '127.0.0.1', () => {
  spawn(process.execPath, args, { stdio: 'inherit' }).on('exit', (code) => process.exit(code ?? 1));
});
