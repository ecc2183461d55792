// Preloaded into a server to switch on the peer that PEER names.
if (process.env.PEER === 'blocked-at') require('blocked-at')(() => {}, { threshold: 50 });
if (process.env.PEER === 'sentry' && require('node:worker_threads').isMainThread) {
  const { eventLoopBlockIntegration } = require('@sentry/node-native');
  require('@sentry/node').init({
    dsn: process.env.SENTRY_MOCK,
    defaultIntegrations: false,
    skipOpenTelemetrySetup: true,
    integrations: [eventLoopBlockIntegration({ threshold: 50 })],
  });
}
