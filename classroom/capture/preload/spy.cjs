'use strict';

/** Has `before` and `after` told of each call of a method, which keeps its name, length and enumerability.
 * @param {any} object @param {string} method
 * @param {{before?: (args: any[], receiver: any) => void, after?: (result: unknown) => void}} listeners */
module.exports = function spyOn(object, method, { before, after }) {
  const value = new Proxy(object[method], {
    apply(target, receiver, args) {
      let result;
      before?.(args, receiver);
      try {
        return (result = Reflect.apply(target, receiver, args));
      } finally {
        after?.(result);
      }
    },
  });
  Reflect.defineProperty(object, method, { value, writable: true, configurable: true });
};
