export default async function Orders() {
  await new Promise((resolve) => setTimeout(resolve, 5));
  return <p>{globalThis.hold('none')}</p>;
}
