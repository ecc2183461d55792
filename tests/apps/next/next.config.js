module.exports = { eslint: { ignoreDuringBuilds: true }, experimental: { cpus: 1 }, outputFileTracingRoot: __dirname };
