export async function GET() {
  await new Promise(setImmediate);
  return Response.json(globalThis.hold(1));
}
