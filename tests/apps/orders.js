// A server whose one route fetches many rows through Sequelize. PGHOST is the folder of PostgreSQL's socket.
const { DataTypes, Sequelize } = require('sequelize');
const app = require('fastify')();

const database = new Sequelize('postgres', 'shop', '', { dialect: 'postgres', host: process.env.PGHOST, logging: false });
const Order = database.define('order', { shop: DataTypes.INTEGER, item: DataTypes.STRING, price: DataTypes.DECIMAL });

async function listOrders(shop) {
  const orders = await Order.findAll({ where: { shop } }); // query
  return orders;
}

async function main() {
  await database.sync();
  await database.query(`insert into orders (shop, item, price, "createdAt", "updatedAt")
    select 1, 'item ' || n, n, now(), now() from generate_series(1, 50000) as n`);
  app.get('/shops/:shop/count', async (request) => (await listOrders(request.params.shop)).length);
  await app.listen({ host: '127.0.0.1', port: 0 });
  console.log(app.server.address().port);
}
main();
