// A server in the framework that is named on the command line. Each has the same routes, and holds in each.
const { createServer } = require('node:http');
const { announce, hold } = require('../programs/serving/hold');

async function load() {
  await new Promise(setImmediate);
  return hold('done');
}

// Parses a request's body, holding meanwhile.
const reviver = (key, value) => (key ? value : hold(value));

function withExpress(express) {
  const now = (request, response) => response.end(hold('done'));
  const later = async (request, response) => response.end(await load());
  const app = express();
  app.get('/shops/:shop', now);
  app.get('/shops/:shop/orders', later);
  app.post('/shops/:shop/notes', express.json({ reviver }), (request, response) => response.end());

  const items = express.Router({ mergeParams: true }).get('/:item', later).get('/', now);
  const teams = express.Router({ mergeParams: true }).use('/lists/:list', items);
  app.use('/api/v2/teams/:team', teams);
  app.use('/admin', express().use('/people/:person', express.Router().get('/card', now)));
  app.use(/^\/keys\/([a-z]+)/, express.Router().get('/show', now));
  app.use('/passing', express.Router().get('/:on', (request, response, next) => next()));
  app.use(now);
  return createServer(app);
}

async function withFastify() {
  const app = require('fastify')();
  app.addContentTypeParser('application/json', { parseAs: 'string' }, (request, text, done) =>
    done(null, JSON.parse(text, reviver)),
  );
  app.get('/shops/:shop', () => hold('done'));
  app.get('/shops/:shop/orders', async () => await load());
  app.post('/shops/:shop/notes', async () => 'done');
  app.register(async (teams) => teams.get('/lists/:list/:item', load), { prefix: '/api/v2/teams/:team' });
  await app.listen({ host: '127.0.0.1', port: 0 });
  return app.server;
}

function withKoa() {
  const Koa = require('koa');
  const Router = require('@koa/router');
  const later = async (context) => (context.body = await load());
  const router = new Router()
    .get('/shops/:shop', (context) => (context.body = hold('done')))
    .get('/shops/:shop/orders', later)
    .use('/api/v2/teams/:team', new Router().get('/lists/:list/:item', later).routes());
  return createServer(new Koa().use(router.routes()).callback());
}

// Its decorators are called as the compiler would call them.
async function withNest() {
  require('reflect-metadata');
  const { Controller, Get, Module, UseInterceptors } = require('@nestjs/common');
  const { NestFactory } = require('@nestjs/core');
  class Shops {
    show() {
      return hold('done');
    }
    async orders() {
      return await load();
    }
    async item() {
      return await load();
    }
  }
  const decorate = (method, decorator) =>
    decorator(Shops.prototype, method, Object.getOwnPropertyDescriptor(Shops.prototype, method));
  decorate('show', Get('shops/:shop'));
  decorate('orders', Get('shops/:shop/orders'));
  decorate('item', Get('api/v2/teams/:team/lists/:list/:item'));
  decorate('item', UseInterceptors({ intercept: (context, next) => next.handle() }));
  Controller()(Shops);
  class App {}
  Module({ controllers: [Shops] })(App);
  const app = await NestFactory.create(App, { logger: false });
  await app.init();
  return app.getHttpServer();
}

const frameworks = {
  express4: () => withExpress(require('express4')),
  express5: () => withExpress(require('express')),
  fastify: withFastify,
  koa: withKoa,
  nest: withNest,
};
Promise.resolve(frameworks[process.argv[2]]()).then((server) =>
  announce(server, ['/shops/1', '/shops/1/orders', '/api/v2/teams/1/lists/2/3']),
);
