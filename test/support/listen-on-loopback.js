// Preloaded into a server that would otherwise listen on every interface. Prints the port that it got.
import { Server } from 'node:net';

const listen = Reflect.get(Server.prototype, 'listen');
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), '127.0.0.1', () => console.log(`port ${this.address().port}.`));
};
